from rest_framework.renderers import JSONRenderer

from shop.api import AuthorSerializer
from shop.models import Author, Book

author = Author.objects.create(name="author")
books = Book.objects.bulk_create(Book(author=author, title=str(index)) for index in range(200))
print(",".join(str(row.id) for row in [author, *books]))

loaded_author = Author.objects.prefetch_related("books").get(pk=author.id)
print(JSONRenderer().render(AuthorSerializer(loaded_author).data).decode())
