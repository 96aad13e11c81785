class CreateTables < ActiveRecord::Migration[7.2]
  def change
    create_table :writers do |t|
      t.text :name
    end
    # Rails also renames a table's sequence, which the conversion has dropped.
    rename_table :writers, :authors
    create_table :books do |t|
      t.references :author, foreign_key: true
      t.text :title
    end
  end
end
