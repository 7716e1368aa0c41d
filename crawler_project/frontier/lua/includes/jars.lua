-- The cookie jars, in the home shard. A jar is one line for each cookie, the oldest first.
--include shard

local jars_version

-- Makes every worker read the jar again.
local function touch_jar(name)
  jars_version = jars_version or call('HINCRBY', K.meta, 'cookies', 1)
  call('HSETNX', K.cookies, name, '')
  call('ZADD', K.cookie_versions, jars_version, name)
end

local function store_cookie(name, cookie)
  local key, jar = string.match(cookie, '^[^\t]*\t'), {}
  for line in string.gmatch(call('HGET', K.cookies, name) or '', '[^\n]+') do
    if string.sub(line, 1, #key) ~= key then jar[#jar + 1] = line end
  end
  jar[#jar + 1] = cookie
  local lines = table.concat(jar, '\n')
  if #lines > $MAX_JAR_SIZE then
    lines = string.match(string.sub(lines, -$MAX_JAR_SIZE), '\n(.*)$')
  end
  call('HSET', K.cookies, name, lines)
  touch_jar(name)
end

-- Grows with each login, and whenever a site's cookies are taken from a file.
local function session_number()
  return tonumber(call('HGET', K.meta, 'session')) or 0
end
