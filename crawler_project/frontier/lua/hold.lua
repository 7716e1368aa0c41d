-- leased -> held, for links that the trap guard stops. A link goes back to the queue instead
-- if the worker judged it by old scores or options, or if it has a name that was never tried.
--   ARGV    crawl id, then for each lease: the arguments of `read_ack`, the fields of `Hold`,
--           and the task as it is queued if the guard lets it pass
--   Result  an empty list
--include leases
--include traps

local function count_kept(start)
  return call('ZLEXCOUNT', K.trap_links, '[' .. start, '(' .. start .. '~')
end

-- A name is tried once. The mark after its own says that it has been.
local function try_names(names)
  local is_new = false
  for name in string.gmatch(names, '%d+') do
    if not has_name(name) then
      is_new = add_name(string.format('%d', name + 1)) or is_new
    end
  end
  return is_new
end

local function hold(host, id, name, context, line)
  local start = host.name .. '\n' .. id .. '\n'
  name = start .. name
  if count_kept(host.name .. '\n') < $KEPT_OF_HOST and count_kept(start) < $KEPT_OF_PATTERN then
    count_held_links(name, call('ZADD', K.trap_links, 0, name .. '\n' .. context .. '\n' .. line))
  else
    count_held_links(call('ZSCORE', K.trap_counts, name) and name or host.name .. '\n-\n/**', 1)
  end
  shard.discovered, shard.refunded = shard.discovered - 1, shard.refunded + 1
end

even_when_full()
local stored_version = tonumber(call('HGET', K.meta, 'version')) or 0
while more() do
  local lease, age = read_ack()
  local id, name, judged_by, score = text(), text(), text(), number()
  local names, parent_mark, version, passed = text(), text(), number(), text()
  if lease then
    end_lease(lease, age)
    local host, _, context, line = lease.host, task_of(lease)
    local scores = scores_of(host.name)
    score_of(scores, id)  -- so that it is not the next to be forgotten
    local current = score_of(scores, judged_by)
    if version < stored_version or not current or current.barren < score then
      requeue(host, 0, context, line)
    elseif has_name(parent_mark) or try_names(names) then
      requeue(host, 0, context, passed)
    else
      hold(host, id, name, '<' .. string.sub(context, 2), line)
    end
  end
end
save()
return {}
