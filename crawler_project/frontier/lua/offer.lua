-- Local strategy: tasks leave a disk when their host has room for them, to be leased at once.
--   ARGV    crawl id, disk, call number, per host, then for each host: its name and domain, a count,
--           and that many of priority, context, task
--   Result  "1" if some worker has run out of tasks, else "0"; then for each host how many
--           were taken, and the ms after which to offer more
--include disk
--include queue

local BUSY_WAIT, DOMAIN_WAIT = 50, 1000

call('HSETNX', K.meta, 'hungry', 0)  -- a full Redis refuses this, before anything is changed
-- The field `hungry` holds the time until which an idle worker asks for tasks.
local paused, asked_until = unpack(call('HMGET', K.meta, 'paused', 'hungry'))
local per_host = number()
local results = { asked_until + 0 > now and call('LLEN', K.transit) == 0 and 1 or 0 }
while more() do
  local host, offered = host_given(text()), number()
  -- One more than the slots: with a task in the queue, an idle worker can reserve a turn.
  local room = per_host + 1 - host.busy - host.queued
  if host.learnt then
    room = math.max(room, first_chunk(host, true) and 0 or 1)  -- it may go before retries
  elseif host.next > now then
    room = 0
  elseif host.gate ~= '' or host.pace + host.delay > 0 then
    room = 1 - host.queued
  end
  if paused == '1' then room = 0 end
  room = math.max(0, math.min(room, offered))
  for n = 1, offered do
    local priority, context, line = text(), text(), text()
    if n <= room then enqueue(host, priority, context, { line }) end
  end
  count_held(disk, -room)
  results[#results + 1] = room
  local wait = host.next > now and host.next - now or (room < offered and BUSY_WAIT or 0)
  if host.full == WAITING then wait = DOMAIN_WAIT + domain_of(host).waiting * 10 end
  results[#results + 1] = wait
end
return answer(table.concat(results, ' '))
