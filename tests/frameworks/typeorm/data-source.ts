import { DataSource } from "typeorm";
import { Author, Book } from "./entities.ts";

export default new DataSource({
  type: "postgres",
  url: process.env.DATABASE_URL,
  entities: [Author, Book],
  migrations: ["migrations/*.ts"],
});
