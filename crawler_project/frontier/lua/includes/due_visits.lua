-- Moves visits of --revisit to the queue. visits.lua outlines the schedule.
--include queue

-- Queues the pages of `ids` that are waiting for their time, and returns their hosts.
local function queue_visits(ids)
  local names = {}
  for _, id in ipairs(ids) do
    local position, name, context, line =
      string.match(call('HGET', K.visits, id) or '', '^([^\n]*)\n%d+\n([^\n]*)\n([^\n]*)\n(.*)$')
    if position then
      call('HSET', K.visits, id, position)  -- a full Redis refuses this, before anything is changed
      requeue(host_named(name), 0, context, line)
      names[#names + 1] = name
    end
    call('ZREM', K.due, id)
  end
  shard.discovered = shard.discovered + #names  -- the commit takes this back
  return names
end
