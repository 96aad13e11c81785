from django.test import TransactionTestCase

from shop.api import BookSerializer
from shop.models import Author


class KeyTests(TransactionTestCase):
    """Django truncates the tables between these tests."""

    reset_sequences = True

    def setUp(self):
        self.author = Author.objects.create(name="author")

    def test_key_is_snowflake_id(self):
        self.assertGreater(Author.objects.get().id, 2**53)

    def test_serializer_accepts_string_id(self):
        serializer = BookSerializer(data={"author": str(self.author.id), "title": "title"})
        serializer.is_valid(raise_exception=True)
        self.assertEqual(serializer.save().author, Author.objects.get())
