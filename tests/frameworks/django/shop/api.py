from shop.models import Author, Book
from shop.serializers import SnowflakeSerializer


class BookSerializer(SnowflakeSerializer):
    class Meta:
        model = Book
        fields = ("id", "author", "title")


class AuthorSerializer(SnowflakeSerializer):
    books = BookSerializer(many=True)

    class Meta:
        model = Author
        fields = ("id", "books")
