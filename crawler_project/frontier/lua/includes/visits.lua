-- The schedule of --revisit. `due` has each page's next time, and an entry of `visits` is:
--
--   the position of its record \n the earliest time for `lastmod` \n host \n context \n task
--
-- While the task is queued or leased, the entry has only the position, and the page is not in `due`.
--include superseded

local function record_position(id)
  return string.match(call('HGET', K.visits, id) or '', '^[^\n]*')
end

local has_superseded = 0

local function supersede(position)
  call('ZADD', K.superseded, string.match(position, '%d+'), position)
  has_superseded = has_superseded + 1
end

-- `visit` is what `pack_visit` in revisits.py returns. `position` is that of a new record, if any.
local function schedule(visit, position)
  local id, wait, least_wait, url, problem, task =
    string.match(visit, '^(%S+) (%S+) (%S+) ([^\n]*)\n([^\n]*)\n(.*)$')
  local earlier = record_position(id)
  if position and earlier ~= '' then
    supersede(earlier)
    call('HSET', K.replaced, url, position)
  end
  call('HSET', K.visits, id, string.format('%s\n%d\n', position or earlier, now + least_wait) .. task)
  call('ZADD', K.due, string.format('%d', now + wait), id)
  if problem == '' then
    call('HDEL', K.failing, id)
  else
    call('HSET', K.failing, id, url .. '\n' .. problem)
  end
end

savers[#savers + 1] = function()
  if has_superseded > 0 then drop_superseded(2 * has_superseded) end
end
