-- Gives a field a default when the mapping refuses its value.
rule("default retweets", { class = "mapping", field = "retweets" }, function(failure)
  failure.doc:set("retweets", 0)
  return resend()
end)
