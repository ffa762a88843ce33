package redisstore

import (
	"crypto/sha1"
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/rueidis"
)

//go:embed lua/*.lua
var lua embed.FS

var (
	incrementScript = rueidis.NewLuaScript(source("increment"))
	mergeScript     = rueidis.NewLuaScript(source("merge"))
	mergeDigest     = fmt.Sprintf("%x", sha1.Sum([]byte(source("merge"))))
)

// source joins embedded files into one script.
func source(names ...string) string {
	var script strings.Builder
	for _, name := range names {
		text, err := lua.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err) // the names are constants
		}
		script.Write(text)
	}
	return script.String()
}

// decisionScript returns a script that is never retried: after a lost reply,
// a second run would charge twice.
func decisionScript(arithmetic []string, storage ...string) *rueidis.Lua {
	return rueidis.NewLuaScript(source(slices.Concat([]string{"prelude"}, arithmetic, storage, []string{"each_key"})...))
}
