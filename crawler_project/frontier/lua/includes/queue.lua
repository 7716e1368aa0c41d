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

local CHUNK_SIZE, FIRST = 760, '00000000'

-- Lua hashes every string that it makes, so a chunk is put together only once.
local function store(parts)
  call('ZADD', K.queue, '0', table.concat(parts, '\n'))
end

local function enqueue(host, priority, context, lines)
  local prefix = host.name .. '\n' .. priority
  local chunk = host.queued > 0
    and call('ZREVRANGEBYLEX', K.queue, '(' .. prefix .. '~', '[' .. prefix, 'LIMIT', '0', '1')[1]
  local parts, size = {}, CHUNK_SIZE
  if chunk and #chunk + #context + #lines[1] + 2 <= CHUNK_SIZE then
    call('ZREM', K.queue, chunk)
    parts, size = { chunk, context }, #chunk + #context + 1
  end
  for _, line in ipairs(lines) do
    if size + #line >= CHUNK_SIZE then
      if #parts > 0 then store(parts) end
      shard.chunks = shard.chunks + 1
      parts = { prefix .. string.format('%010x', shard.chunks), context }
      size = #parts[1] + #context + 1
    end
    parts[#parts + 1], size = line, size + #line + 1
  end
  store(parts)
  host.queued, shard.queued = host.queued + #lines, shard.queued + #lines
  shard.moves = shard.moves + 1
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
  local name = host.name .. '\n'
  local from = fresh and name .. FIRST .. '~' or name
  return call('ZRANGEBYLEX', K.queue, '[' .. from, '(' .. name .. '~', 'LIMIT', '0', '1')[1]
end

local function deaths_in(context)
  return tonumber(string.sub(context, 1, 1)) or 0
end
