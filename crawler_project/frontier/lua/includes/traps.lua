-- What the trap guard stores. rules/traps.py has its rule.
--
--   trap_scores   for each host, a line for each pattern, the latest first:
--                 id, barren, fruitful, named
--   trap_marks    a Bloom filter of the pieces of content that were seen, with one bit for each
--   trap_names    a set of the other marks, which must never be taken for seen by mistake
--   trap_links    held links, sorted by their bytes:
--                 host \n pattern's id \n name \n context \n task
--   trap_counts   how many links are held under each host \n id \n name, kept or not
--include queue

local FIRST_SIZE, LARGEST_SIZE, BITS_PER_MARK = 1024, 4 * 2 ^ 20, 64

local tables = {}

local function scores_of(name)
  if tables[name] then return tables[name] end
  local scores = { stored = call('HGET', K.trap_scores, name) or '', changed = {}, by_id = {} }
  tables[name] = scores
  return scores
end

-- Returns the pattern's score, which is stored again in the first line. Only with `create`
-- is one made for a pattern that has none.
local function score_of(scores, id, create)
  if scores.by_id[id] then return scores.by_id[id] end
  local stored, score = scores.stored, { id = id, barren = 0, fruitful = 0, named = 0 }
  local at = string.find(stored, '\n' .. id .. ' ', 1, true)
  if at then
    local barren, fruitful, named, rest = string.match(stored, '^%S+ (%d+) (%d+) (%d+)()', at + 1)
    score.barren, score.fruitful, score.named = barren + 0, fruitful + 0, named + 0
    scores.stored = string.sub(stored, 1, at - 1) .. string.sub(stored, rest)
  elseif not create then
    return nil
  end
  scores.by_id[id] = score
  table.insert(scores.changed, score)
  return score
end

local function text_of(scores)
  local lines = {}
  for n, s in ipairs(scores.changed) do
    lines[n] = string.format('\n%s %d %d %d', s.id, s.barren, s.fruitful, s.named)
  end
  local text = table.concat(lines) .. scores.stored
  if #text <= $MOST_SCORES_SIZE then return text end
  return string.match(string.sub(text, 1, $MOST_SCORES_SIZE), '^(.*)\n')
end

-- Adds marks, given as "hash:weight hash:weight", and returns the weight of the new ones.
-- The filter doubles as it fills, by which a bit stays set in both halves. When it is as
-- large as it may be, it starts again.
local function weigh(marks)
  if marks == '' then return 0 end
  local size, count = call('STRLEN', K.trap_marks), tonumber(call('HGET', K.meta, 'trap_marks')) or 0
  if size == 0 or count * BITS_PER_MARK > LARGEST_SIZE * 8 then
    size, count = FIRST_SIZE, 0
    call('SET', K.trap_marks, string.rep('\0', size))
  elseif count * BITS_PER_MARK > size * 8 then
    size = call('APPEND', K.trap_marks, call('GET', K.trap_marks))
  end
  local operations, weights, sum = {}, {}, 0
  for hash, weight in string.gmatch(marks, '(%d+):(%d+)') do
    local at = #operations
    operations[at + 1], operations[at + 2] = 'SET', 'u1'
    operations[at + 3], operations[at + 4] = string.format('%d', hash % (size * 8)), '1'
    weights[#weights + 1] = weight
  end
  for n, was_set in ipairs(call('BITFIELD', K.trap_marks, unpack(operations))) do
    if was_set == 0 then sum, count = sum + weights[n], count + 1 end
  end
  call('HSET', K.meta, 'trap_marks', count)
  return sum
end

local has_added_names = false

local function has_name(name)
  return name ~= '0' and call('SISMEMBER', K.trap_names, name) == 1
end

local function add_name(name)
  has_added_names = true
  return call('SADD', K.trap_names, name) == 1
end

local function count_held_links(name, count)
  if call('ZINCRBY', K.trap_counts, count, name) + 0 <= 0 then call('ZREM', K.trap_counts, name) end
  call('HINCRBY', K.meta, 'trap_held', count)
end

-- held -> queued, for up to `most` of the links whose entries start like this.
local function release_links(start, most)
  local last = start == '' and '+' or '(' .. start .. '~'
  local entries = call('ZRANGEBYLEX', K.trap_links, '[' .. start, last, 'LIMIT', 0, most)
  for _, entry in ipairs(entries) do
    local name, host, context, line = string.match(entry, '^((.-)\n.-\n.-)\n(.-)\n(.*)$')
    enqueue(host_named(host), '$LATER', context, { line })
    count_held_links(name, -1)
  end
  if #entries > 0 then call('ZREM', K.trap_links, unpack(entries)) end
  shard.discovered = shard.discovered + #entries
  return #entries
end

savers[#savers + 1] = function()
  for name, scores in pairs(tables) do
    if #scores.changed > 0 then call('HSET', K.trap_scores, name, text_of(scores)) end
  end
  local excess = has_added_names and call('SCARD', K.trap_names) - $MOST_NAMES or 0
  if excess > 0 then call('SPOP', K.trap_names, excess) end
end
