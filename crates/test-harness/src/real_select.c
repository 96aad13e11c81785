/* Preloaded before libfaketime, which disables its offset inside select(). PostgreSQL 15 forks
 * workers from a signal handler that interrupts select(), so they would use the clock of the host. */

#include <sys/select.h>

int __select(int, fd_set *, fd_set *, fd_set *, struct timeval *);

int select(int count, fd_set *read, fd_set *write, fd_set *except, struct timeval *timeout)
{
    return __select(count, read, write, except, timeout);
}
