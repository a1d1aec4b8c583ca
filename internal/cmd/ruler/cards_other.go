//go:build !linux || !cgo

package ruler

import "errors"

func detectCards() ([]int64, error) {
	return nil, errors.New("this build cannot ask the driver about cards: describe them with --cards")
}
