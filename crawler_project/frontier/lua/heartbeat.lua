-- Renew a worker's leases, and take back (leased -> queued) those that nobody renews.
--   ARGV    crawl id, lease time, are all other workers known to be gone?, worker,
--           its description (home shard only), then the tokens that it holds
--   Result  how many leases were taken back
--include leases
--include queue

local MOST_RECLAIMED = $MOST_RECLAIMED

even_when_full()
local lease_time, alone, worker, description = number(), flag(), text(), text()

-- Leases expire by a clock that only heartbeats advance, and never by much at once. So when
-- Redis returns from an outage, its workers have time to show that they are alive.
local ticked = tonumber(call('HGET', K.meta, 'ticked')) or now
shard.clock = shard.clock + math.max(0, math.min(now - ticked, math.floor(lease_time / 5)))
call('HSET', K.meta, 'ticked', now)
if description ~= '' then call('HSET', K.workers, worker, now .. ' ' .. description) end

-- The field ' ' of the shared pace says when the hash was begun. Its value is long, or Redis
-- would keep hundreds of hosts in a list, and search that at each use.
local is_new = call('HSETNX', K.pace, ' ', string.rep('0', 64) .. digits(now)) == 1
if not is_new and now - call('HGET', K.pace, ' ') > SHARED_FOR then
  call('UNLINK', K.old_pace)
  call('RENAME', K.pace, K.old_pace)
else
  call('PEXPIRE', K.pace, 2 * SHARED_FOR)
end
alive_until = now + lease_time

local renewed, deadline = {}, digits(shard.clock + lease_time)
while more() do
  renewed[#renewed + 1] = deadline
  renewed[#renewed + 1] = text()
end
if #renewed > 0 then call('ZADD', K.deadlines, 'XX', unpack(renewed)) end

local expired = call('ZRANGEBYSCORE', K.deadlines, 0, alone and '+inf' or shard.clock, 'LIMIT', 0, MOST_RECLAIMED)
for _, token in ipairs(expired) do
  local lease = find_lease(token)
  end_lease(lease, 0)
  local purpose, context, line = task_of(lease)
  if purpose == 'page' then
    requeue(lease.host, deaths_in(context) + (alone and 0 or 1), context, line)
  end
end
save()
return #expired
