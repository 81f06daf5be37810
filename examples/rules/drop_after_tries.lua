-- For events that are worthless when late: tries an index that is closed or blocked three times.
rule("give up on a blocked index", { class = "blocked", op = "index" }, function(failure)
  if failure.attempts >= 3 then
    return drop("still blocked after 3 tries: " .. failure.reason)
  end
  return retry { after = 0.5 * failure.attempts }
end)
