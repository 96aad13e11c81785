import { drizzle } from "drizzle-orm/node-postgres";
import * as schema from "./schema.ts";

const db = drizzle(process.env.DATABASE_URL!, { schema });
const [author] = await db.insert(schema.authors).values({ name: "author" }).returning();
const values = Array.from({ length: 200 }, (_, index) => ({ authorId: author.id, title: `${index}` }));
const books = await db.insert(schema.books).values(values).returning();
console.log([author, ...books].map((row) => row.id).join(","));
console.log(JSON.stringify(await db.query.authors.findFirst({ with: { books: true } })));
await db.$client.end();
