from django.db import models


class Author(models.Model):
    name = models.TextField()


class Book(models.Model):
    author = models.ForeignKey(Author, models.CASCADE, related_name="books")
    coauthors = models.ManyToManyField(Author, related_name="coauthored_books")
    title = models.TextField()
