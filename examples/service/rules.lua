-- What to do about failures. Whatever no rule here decides goes to the default policy, which
-- retries what may pass and holds the rest. `systemctl reload escrow` applies an edit.

-- rule("empty retweets", { class = "mapping", field = "retweets" }, function(failure)
--   failure.doc:set("retweets", 0)
--   return resend()
-- end)
