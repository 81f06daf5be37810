rule("empty retweets", { class = "mapping", field = "retweets" }, function(failure)
  failure.doc:set("retweets", 0)
  return resend()
end)
