-- The config that scripts/demo runs. It sets the variables.
return {
  ledger = { dir = env("DEMO_LEDGER") },
  elastic = { urls = { env("DEMO_URL") } },
  rules = "rules.lua",
  flows = {
    {
      name = "tweets",
      kafka = {
        brokers = env("DEMO_BROKERS"),
        topics = { env("DEMO_TOPIC") },
        group = env("DEMO_INDEX"),
      },
      id = "key",
      index = env("DEMO_INDEX"),
    },
  },
}
