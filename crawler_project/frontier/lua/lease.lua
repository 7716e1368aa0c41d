-- queued -> leased, for hosts that are ready and have a free slot; and delayed or
-- scheduled -> queued.
--   ARGV    crawl id, the arguments of grants.lua, batch token, worker, tasks wanted,
--           holds no lease?, never had a lease?, has the spider?, options version, the most
--           that the shard may have spent of max-pages (-1: no limit), count refunds?,
--           the level whose links are due (-1: any), the longest wait of --revisit in ms
--           (0: queue no visits)
--   Result  the fields of `LeaseReply`, then the leases
--include queue
--include grants

local POLL, TURN_POLL, TURN_LASTS, TURN_EVERY, MOST_DUE = 100, 10, 50, 100, 50
-- How many more hosts one call looks at, once it has met one whose domain is full.
local MOST_PASSED = 100
local MOST_VISITS = 32

local token, worker, wanted, idle, newcomer, has_spider = texts(6)
local version, allowance, count_refunds, due_level, longest_wait = texts(5)
idle, newcomer = idle == '1', newcomer == '1'
has_spider, count_refunds = has_spider == '1', count_refunds == '1'
wanted, version, allowance = wanted + 0, version + 0, allowance + 0
due_level, longest_wait = due_level + 0, longest_wait + 0

local paused, stored_version, cookies, reset_time, parked, turn, turn_ends, level = unpack(
  call('HMGET', K.meta, 'paused', 'version', 'cookies', 'reset_time', 'parked', 'turn', 'turn_ends', 'level'))
reset_time, turn_ends = tonumber(reset_time) or 0, tonumber(turn_ends) or 0
stored_version = tonumber(stored_version) or 0

local batch, quarantine = {}, 0

local function reply(wait)
  local links_due = shard.deeper > 0
    and (due_level < 0 or call('ZCOUNT', K.deeper, due_level, due_level) > 0)
  return {
    wait, quarantine, tonumber(paused) or 0, stored_version, call('LLEN', K.scope), tonumber(cookies) or 0,
    shard.queued - shard.owed, shard.leased + shard.delayed + shard.owed, shard.spent, shard.refunded,
    tonumber(level) or 0, shard.deeper, links_due and 1 or 0, unpack(batch),
  }
end

-- If this call is a repeat, because its reply was lost, return the same batch.
for n = 1, $MOST_LEASES do
  local id = token .. ':' .. digits(n)
  batch[n] = call('HGET', K.leases, id) or nil
  if not batch[n] then break end
  renew(id)
end
if #batch > 0 or version < stored_version then return reply(0) end
if paused == '1' then return reply(POLL) end
if turn and turn ~= worker and turn_ends > now then return reply(TURN_POLL) end

local budget = math.huge
if allowance >= 0 then
  budget = allowance - shard.spent + (count_refunds and shard.refunded or 0)
end
local visits = longest_wait > 0 and call('ZRANGEBYSCORE', K.due, 0, now, 'LIMIT', 0, MOST_VISITS) or {}
if longest_wait > 0 and #visits == 0 then  -- the longest wait may have been lowered
  local beyond = string.format('(%d', now + longest_wait)
  visits = call('ZRANGEBYSCORE', K.due, beyond, '+inf', 'LIMIT', 0, MOST_VISITS)
end
local may_serve = budget > 0 or shard.owed + shard.delayed + #visits > 0
local due = shard.delayed > 0 and call('ZRANGEBYSCORE', K.delayed, 0, now, 'LIMIT', 0, MOST_DUE) or {}
if has_spider and shard.delayed > 0 and #due == 0 then
  due = call('ZRANGEBYSCORE', K.delayed, DEFERRED, DEFERRED, 'LIMIT', 0, math.min(wanted, MOST_DUE))
end

-- Adds to `names` the hosts of one band of the ready index that are due, up to `most` in all.
local function add_ready(names, band, most)
  if not may_serve or #names >= most then return names end
  local first, last = digits(band), digits(band + now)
  for _, name in ipairs(call('ZRANGEBYSCORE', K.ready, first, last, 'LIMIT', '0', digits(most - #names))) do
    names[#names + 1] = name
  end
  return names
end

list_hosts()  -- a script that is joined to this one may have changed some
local names = add_ready(add_ready({}, CHECKED, wanted), 0, wanted)
local idle_hosts = #names
add_ready(names, BUSY, wanted + idle_hosts)
if parked == '1' and budget > 0 and #names == 0 then
  names = call('ZRANGEBYSCORE', K.ready, PARKED, PARKED, 'LIMIT', 0, wanted)
  if #names == 0 then call('HSET', K.meta, 'parked', 0) end
end
if #due + #visits + #names > 0 then unless_full() end

if #visits > 0 then
  --include due_visits
  for _, name in ipairs(queue_visits(visits)) do names[#names + 1] = name end
end
for _, entry in ipairs(due) do
  local name, context, line = string.match(entry, '^[^\n]*\n([^\n]*)\n([^\n]*)\n(.*)$')
  requeue(host_named(name), 0, context, line)
  names[#names + 1] = name
end
if #due > 0 then
  call('ZREM', K.delayed, unpack(due))
  shard.delayed = shard.delayed - #due
end

-- Counts one more robots fetch, unless max-pages has no use for it because so many hosts
-- already wait for their first page.
local checked, has_enough_hosts
local function admit_robots_fetch()
  if budget == math.huge or not count_refunds then return true end
  local soon = string.format('%d', CHECKED + now + 2 * delay + 1000)
  checked = (checked or call('ZCOUNT', K.ready, CHECKED, soon)) + 1
  has_enough_hosts = checked > budget
  return not has_enough_hosts
end

-- Leases the task, or the host check that it waits for. Returns whether the task was taken.
local function try_lease(host, context, line)
  local scheme, fresh = string.sub(line, 1, 1), string.sub(context, 1, 1) == '<'
  if fresh and budget <= 0 then
    host.score = PARKED
    call('HSET', K.meta, 'parked', 1)
    return false
  end
  local id = token .. ':' .. digits(#batch + 1)
  local check = due_host_check(host, scheme, reset_time, fresh)
  if check then
    if not fresh or check == 'probe' or admit_robots_fetch() then
      batch[#batch + 1] = grant_host_check(id, host, scheme, reset_time)
    end
    return false
  end
  local deaths = fresh and 0 or deaths_in(context)
  if deaths >= $SUSPECT_DEATHS and deaths < $FATAL_DEATHS and not is_given_up(host, scheme) then
    -- This task may be what kills workers. It runs alone, so that no other task is blamed.
    wanted = 0
    if not idle or #batch > 0 then
      quarantine, host.score = 1, URGENT
      return false
    end
  end
  batch[#batch + 1] = grant_request(id, host, 'page', context, line)
  if fresh then
    budget, shard.spent = budget - 1, shard.spent + 1
  else
    shard.owed = shard.owed - 1
  end
  host.queued, shard.queued = host.queued - 1, shard.queued - 1
  return true
end

-- The size of the batch at which the host that is being served has had its share.
local share
-- The ms after which to ask again for a host that other crawls use.
local shared_wait = POLL

local function can_lease(host)
  return #batch < math.min(wanted, share) and host.queued > 0 and host.gate == '' and host.busy < per_host
    and not is_domain_full(host)
end

-- While a refusal is likely, tasks that were never leased go first: they have the most tries left.
local function next_chunk(host)
  local pace = host.learnt
  -- Visits are at the front, and a backlog of them would keep new pages waiting for ever.
  local is_fresh_turn = longest_wait > 0 and budget > 0 and (now + shard.moves) % 2 == 0
  if not pace then return is_fresh_turn and first_chunk(host, true) or first_chunk(host) end
  --include refusals
  local fresh = budget > 0 and first_chunk(host, true)
  pace.has_fresh = fresh and 1 or 0
  return (is_fresh_turn or is_in_doubt(pace)) and fresh or first_chunk(host)
end

-- Leases from the host's next chunk. Returns whether that is used up.
local function serve_chunk(host)
  local chunk = next_chunk(host)
  local body = string.find(chunk, '\n', #host.name + 2, true) + 1
  local at, context, took = body, nil, false
  while at <= #chunk do
    local ends = string.find(chunk, '\n', at, true) or #chunk + 1
    local line = string.sub(chunk, at, ends - 1)
    if string.byte(line) < 97 then
      context = line
    elseif can_lease(host) and try_lease(host, context, line) then
      took = true
    else
      break
    end
    at = ends + 1
  end
  if took then
    replace_chunk(host, chunk,
      at <= #chunk and string.sub(chunk, 1, body - 1) .. context .. '\n' .. string.sub(chunk, at))
  end
  return at > #chunk
end

local met_full_domain, is_served, served_domains = false, {}, {}

local function serve(name, most)
  if #batch >= wanted then return end
  local host = host_named(name)
  is_served[name] = true
  if host.full == WAITING then return end
  local domain = domain_of(host)
  if domain and domain.waiting > 0 then served_domains[domain] = true end
  if host.queued > 0 and host.gate == '' and host.next <= now and host.busy < per_host
      and is_domain_full(host) then
    met_full_domain = true
    return wait_for_domain(host)
  end
  host.score, share = now, #batch + most  -- other ready hosts go first next time
  expire_give_up(host, reset_time)
  if host.next <= now and can_lease(host) then
    local room, wait = shared_room(host, per_host, pace_of(host))
    share = math.min(share, #batch + room)
    if wait then
      host.score, shared_wait = now + wait, math.min(shared_wait, wait)
      return
    end
  end
  while host.next <= now and can_lease(host) and serve_chunk(host) do end
  if host.busy >= per_host then host.full = '1' end
  return #batch == share
end

-- Idle hosts get equal shares. Then what is left goes to the others, and to those again.
local unserved = {}
for n, name in ipairs(names) do
  local most = n <= idle_hosts and math.ceil((wanted - #batch) / (idle_hosts - n + 1)) or wanted
  if serve(name, most) then unserved[#unserved + 1] = name end
end
for _, name in ipairs(unserved) do serve(name, wanted) end
if met_full_domain and #batch < wanted then
  for _, name in ipairs(add_ready({}, 0, #names + MOST_PASSED)) do
    if not is_served[name] then serve(name, 1) end
  end
end
-- A host that was woken may have had no use for its slot, and the limit may have been raised.
for domain in pairs(served_domains) do wake_hosts(domain, math.min(per_domain - domain.busy, wanted)) end
save()

-- A worker that commits and leases in one round trip would keep a host's slots for ever.
-- So an idle worker may reserve the next turn, and keeps it for as long as it asks.
if #batch > 0 then
  if turn == worker then call('HSET', K.meta, 'turn', '', 'turn_ends', now) end
elseif idle and may_serve and shard.queued > 0 and shard.leased > 0
  and (turn == worker or newcomer or now >= turn_ends + TURN_EVERY) then
  call('HSET', K.meta, 'turn', worker, 'turn_ends', now + TURN_LASTS)
  return reply(TURN_POLL)
end

local wait = shared_wait
if #batch >= wanted or (parked == '1' and budget > 0) then return reply(0) end
local function wait_for(key, band)
  local first = call('ZRANGEBYSCORE', key, digits(band), '+inf', 'WITHSCORES', 'LIMIT', '0', '1')[2]
  if first then wait = math.max(0, math.min(wait, first - band - now)) end
end
if may_serve then
  wait_for(K.ready, CHECKED)
  if not has_enough_hosts then wait_for(K.ready, 0) end
  if shard.delayed > 0 then wait_for(K.delayed, 0) end
end
return reply(wait)
