// An exit handler that is not safe while other threads run, like those of OpenSSL and Kerberos.
#include <stdlib.h>
#include <sys/single_threaded.h>

__attribute__((destructor)) static void abort_if_multithreaded(void)
{
    if (!__libc_single_threaded)
        abort();
}
