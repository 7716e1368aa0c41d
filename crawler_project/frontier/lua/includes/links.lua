-- Reads groups of tasks from the arguments, and queues those that are new.
--   count, then for each group: host and domain, priority, context, fingerprints, lines
-- A "+" before the priority marks a group that waits for its level.
--include seen
--include queue

local function add_groups(remember, in_commit)
  local added = 0
  for _ = 1, number() do
    local name, priority, context, fingerprints, lines = texts(5)
    local fresh, at = {}, 1
    if byte(priority) == 43 then
      --include deeper
      add_deeper(string.match(name, '%S*'), sub(priority, 2), context, fingerprints, lines)
    else
      for _, new in ipairs(which_are_new(fingerprints, remember, in_commit)) do
        local ends = string.find(lines, '\n', at, true) or #lines + 1
        if new then fresh[#fresh + 1] = string.sub(lines, at, ends - 1) end
        at = ends + 1
      end
    end
    if #fresh > 0 then enqueue(host_given(name), priority, context, fresh) end
    added = added + #fresh
  end
  shard.discovered = shard.discovered + added
  return added
end

local function skip_groups()
  local count = number()
  taken = taken + 5 * count
end
