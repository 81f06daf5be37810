return {
  elastic = { urls = { env("ELASTIC_URL") } },
  flows = {
    {
      name = "site",
      index = env("SITE_INDEX", "site"),
      index_file = "index.json", -- used only when the index does not exist yet
      id_prefix = "{topic}:", -- news:3, groups:1
      sql = {
        url = env("DATABASE_URL"),
        key = "id",
        cursor = "updated_at",
        tables = {
          { table = "news", columns = { "title", "body" }, deleted = "withdrawn_at" },
          { table = "groups", columns = { "name", "description" } },
        },
      },
    },
  },
}
