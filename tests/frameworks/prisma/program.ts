import postgres from "@prisma/orm-postgres/runtime";
import { contractFromJson } from "@prisma/orm-postgres/static";
import contractJson from "./contract.json" with { type: "json" };
import { serializeJson } from "./json.ts";

const db = postgres({ contract: contractFromJson(contractJson), url: process.env.DATABASE_URL! });
const { Author, Book } = db.orm.public;
const author = await Author.create({ name: "author" });
const values = Array.from({ length: 200 }, (_, index) => ({ authorId: author.id, title: `${index}` }));
const books = await Book.createAll(values);
console.log([author, ...books].map((row) => row.id).join(","));
console.log(serializeJson(await Author.where({ id: author.id }).include("books").first()));
await db.close();
