-- Reads groups of tasks from the arguments, and queues those that are new.
--   count, then for each group: host, priority, context, fingerprints, lines
--include seen
--include queue

local function add_groups(remember)
  local added = 0
  for _ = 1, number() do
    local name, priority, context, fingerprints = text(), text(), text(), text()
    local fresh, n = {}, 0
    for line in string.gmatch(text(), '[^\n]+') do
      n = n + 1
      if is_new(fingerprints, n, remember) then fresh[#fresh + 1] = line end
    end
    if #fresh > 0 then enqueue(host_named(name), priority, context, fresh) end
    added = added + #fresh
  end
  shard.discovered = shard.discovered + added
  return added
end

local function skip_groups()
  for _ = 1, number() * 5 do text() end
end
