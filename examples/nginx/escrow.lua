-- Raw nginx lines in, searchable documents out. In this folder:
--   escrow test access.log              shows the documents
--   escrow test --simulate access.log   compares them with the cluster's own
--   escrow run --once                   indexes them; without --once it follows the file
return {
  elastic = { urls = { "http://127.0.0.1:9200" } },
  flows = {
    { name = "nginx", file = "access.log", format = "text", id = "position",
      index = "nginx-access", index_file = "index.json", filters = "pipeline.yml" },
  },
}
