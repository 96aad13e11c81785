import json

from sqlalchemy import create_engine, insert, select
from sqlalchemy.orm import Session, selectinload

from models import Author, Book

engine = create_engine("postgresql+psycopg://")
with Session(engine) as session, session.begin():
    author = Author(name="author")
    session.add(author)
    session.flush()
    rows = [{"author_id": author.id, "title": str(index)} for index in range(200)]
    books = session.scalars(insert(Book).returning(Book), rows).all()
    books.sort(key=lambda book: int(book.title))
    print(",".join(str(row.id) for row in [author, *books]))

with Session(engine) as session:
    author = session.scalars(select(Author).options(selectinload(Author.books))).one()
    books = [
        {"id": str(book.id), "author_id": str(book.author_id), "title": book.title}
        for book in author.books
    ]
    print(json.dumps({"id": str(author.id), "books": books}))
