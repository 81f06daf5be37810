-- Tries one example on its cases:
--   RULES=move_aside.lua escrow test -c examples/rules/escrow.lua examples/rules/move_aside.ndjson
return {
  elastic = { urls = { "http://127.0.0.1:9200" } },
  rules = env("RULES"),
  flows = {
    { name = "tweets", kafka = { brokers = "127.0.0.1:9092", topics = { "tweets" } }, id = "key" },
  },
}
