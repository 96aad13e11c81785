import dataSource from "./data-source.ts";
import { Author, Book } from "./entities.ts";

const { manager } = await dataSource.initialize();
const author = await manager.save(Author, { name: "author" });
const values = Array.from({ length: 200 }, (_, index) => ({ authorId: author.id, title: `${index}` }));
const books = await manager.save(Book, values);
console.log([author, ...books].map((row) => row.id).join(","));
const options = { where: { id: author.id }, relations: { books: true } };
console.log(JSON.stringify(await manager.findOne(Author, options)));
await dataSource.destroy();
