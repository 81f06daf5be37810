-- The default policy. It is built into escrow and runs after your own rules. It drops nothing.

-- The document is not at fault, so it waits for as long as it takes, with escrow's back-off.
local ENVIRONMENT = { "overload", "unavailable", "blocked", "auth" }
rule("wait for the cluster", { class = ENVIRONMENT }, function()
  return retry()
end)

-- An unknown server error may pass, or this very document may cause it every time.
rule("try a server error again", { class = "other", status = 500 }, function(failure)
  if failure.attempts < 5 then
    return retry()
  end
end)

rule("hold the rest", function()
  return hold("no rule mends this")
end)
