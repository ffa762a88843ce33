package export

import (
	"errors"

	"ratelimit/limiters/rules"
)

func haproxy(*rules.Set, Options) (Config, error) { return Config{}, errors.ErrUnsupported }
