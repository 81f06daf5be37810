-- Keeps the index "posts" equal to the table that connector.properties captures.
return {
  elastic = { urls = { "http://127.0.0.1:9200" } },
  flows = {
    {
      name = "posts",
      kafka = { brokers = "127.0.0.1:9092", topics = { "shop.public.posts" } },
      format = "debezium",
      index = "posts",
    },
  },
}
