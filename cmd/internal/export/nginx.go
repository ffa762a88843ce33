package export

import (
	"errors"

	"ratelimit/limiters/rules"
)

func nginx(*rules.Set, Options) (Config, error) { return Config{}, errors.ErrUnsupported }
