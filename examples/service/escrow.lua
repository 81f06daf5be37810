-- The config of the systemd service. `escrow options` lists every option. After editing it:
--
--     sudo -u escrow escrow check --connect
--     sudo systemctl restart escrow
return {
  ledger = { dir = "/var/lib/escrow/ledger" },
  elastic = {
    urls = { "http://127.0.0.1:9200" },
    -- api_key = file("api_key"), -- a file beside this one
  },
  rules = "rules.lua",
  -- monitor = { listen = "127.0.0.1:9202" }, -- metrics, health checks and the status page
  flows = {
    {
      name = "documents",
      kafka = { brokers = "127.0.0.1:9092", topics = { "documents" } },
      -- A key's last record is its document. If each record is an event, write "position".
      id = "key",
      -- filters = { { "lowercase", field = "email" } }, -- `escrow plugins` lists them
      -- verify = { every = "1h" },
    },
  },
}
