author = Author.create!(name: "author")
books = Book.insert_all!(Array.new(200) { |index| { author_id: author.id, title: index.to_s } })
puts [author.id, *books.pluck("id")].join(",")
puts Author.includes(:books).find(author.id).to_json(include: :books)
