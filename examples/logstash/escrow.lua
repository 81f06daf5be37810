-- escrow run -c escrow.lua
return {
  -- Logstash's requests carry its own credentials. These are for `escrow replay` alone.
  elastic = { urls = { "http://127.0.0.1:9200" } }, -- api_key = env("ES_API_KEY")
  proxy = { listen = "127.0.0.1:9201" },
}
