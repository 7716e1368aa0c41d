-- The queues of all hosts, in one set that is sorted by its members' bytes. A member
-- is a chunk of one host's tasks of one priority:
--
--   host \n priority sequence \n context \n task \n task \n context \n task ...
--
-- A task's line starts with its scheme: h, s, or x for any other. A context holds what
-- the tasks after it share, such as their referrer. It starts with "<" until they have
-- been leased, and from then on with the number of workers that died while holding them.
--include domains

-- The score, among delayed tasks, of those that wait for a worker that has the spider.
local DEFERRED = $DEFERRED

-- With its header, a full chunk just fits one of the allocator's sizes.
local CHUNK_SIZE, FIRST = 1016, '00000000'

-- The changes that are not written yet, and the hosts that have any. Lua hashes every string
-- that it makes, so the last chunk of a host and priority stays a list of lines until then.
local old_chunks, new_chunks, tails, has_changes = {}, {}, {}, {}

local function add_chunk(chunk)
  new_chunks[#new_chunks + 1] = '0'
  new_chunks[#new_chunks + 1] = chunk
end

local function write_chunks()
  for _, tail in pairs(tails) do add_chunk(table.concat(tail, '\n')) end
  if #old_chunks > 0 then call('ZREM', K.queue, unpack(old_chunks)) end
  if #new_chunks > 0 then call('ZADD', K.queue, unpack(new_chunks)) end
end

savers[#savers + 1] = write_chunks

local function enqueue(host, priority, context, lines)
  local prefix = host.name .. '\n' .. priority
  local tail = tails[prefix]
  if not tail and host.queued > 0 then
    local chunk = call('ZREVRANGEBYLEX', K.queue, '(' .. prefix .. '~', '[' .. prefix, 'LIMIT', '0', '1')[1]
    if chunk and #chunk + #context + #lines[1] + 2 <= CHUNK_SIZE then
      old_chunks[#old_chunks + 1] = chunk
      tail = { chunk, context, size = #chunk + #context + 1, context = context }
    end
  end
  for n = 1, #lines do
    local line = lines[n]
    local size = tail and tail.size + #line + (tail.context == context and 1 or #context + 2)
    if not tail or size > CHUNK_SIZE then
      if tail then add_chunk(table.concat(tail, '\n')) end
      shard.chunks = shard.chunks + 1
      local head = prefix .. string.format('%010x', shard.chunks)
      tail = { head, context, line, size = #head + #context + #line + 2, context = context }
    else
      if tail.context ~= context then tail[#tail + 1], tail.context = context, context end
      tail[#tail + 1], tail.size = line, size
    end
  end
  tails[prefix], has_changes[host] = tail, true
  host.queued, shard.queued = host.queued + #lines, shard.queued + #lines
  shard.moves = shard.moves + 1
end

-- Puts `rest`, if there is any, in the place of a chunk that `first_chunk` returned.
-- A script must not call `enqueue` after this.
local function replace_chunk(host, chunk, rest)
  old_chunks[#old_chunks + 1], has_changes[host] = chunk, true
  if rest then add_chunk(rest) end
end

-- A task that has been leased before goes to the front, and does not count against
-- max-pages again.
local function requeue(host, deaths, context, line)
  enqueue(host, FIRST, math.min(deaths, 9) .. string.sub(context, 2), { line })
  shard.owed = shard.owed + 1
  if host.listed == PARKED then host.score = now end
end

-- Returns the host's first chunk; with `fresh`, the first of tasks that were never leased.
local function first_chunk(host, fresh)
  if has_changes[host] then
    write_chunks()
    old_chunks, new_chunks, tails, has_changes = {}, {}, {}, {}
  end
  local name = host.name .. '\n'
  local from = fresh and name .. FIRST .. '~' or name
  return call('ZRANGEBYLEX', K.queue, '[' .. from, '(' .. name .. '~', 'LIMIT', '0', '1')[1]
end

local function deaths_in(context)
  return tonumber(string.sub(context, 1, 1)) or 0
end
