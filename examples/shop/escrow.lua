-- A product's document is made of six tables; see docs/joins.md.
return {
  elastic = { urls = { "http://127.0.0.1:9200" } },
  flows = {
    { name = "products", index = "products",
      sql = { url = "postgresql://escrow@127.0.0.1/shop", key = "id",
        statement_file = "product.sql",
        changes = { slot = "escrow_products" },
        depends = {
          { table = "products", key = "id" },
          { table = "variants", key = "product_id" },
          { table = "product_tags", key = "product_id" },
          { table = "brands", keys = "SELECT id FROM products WHERE brand_id = :id" },
          { table = "stock", keys = "SELECT product_id FROM variants WHERE id = :variant_id" },
          { table = "tags", keys = "SELECT product_id FROM product_tags WHERE tag_id = :id" },
        } } },
  },
}
