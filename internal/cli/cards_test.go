package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestCardsFlag(t *testing.T) {
	for argument, want := range map[string]string{
		"--cards=16GiB":               "16GiB",
		"--cards=2x16GiB, 40GiB":      "16GiB,16GiB,40GiB",
		"--cards=2 × 1GiB,2*512MiB":   "1GiB,1GiB,512MiB,512MiB",
		"--device-memory=2X15000MiB":  "15000MiB,15000MiB",
		"--cards=1,5GiB":              "needs a unit",
		"--cards=0x16GiB":             "write from 1 to",
		"--cards=99999999999999x1GiB": "write from 1 to",
		"--cards=0GiB":                "no card has 0GiB",
	} {
		var cards CardSizes
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.SetOutput(io.Discard)
		AddCardsFlag(flags, &cards, "")
		AddAlias(flags, "cards", "device-memory")
		switch err := flags.Parse([]string{argument}); {
		case err != nil && !strings.Contains(err.Error(), want):
			t.Errorf("%s: %v, want %s", argument, err, want)
		case err == nil && (cards.String() != want || !flags.Changed("cards")):
			t.Errorf("%s gave %s, want %s", argument, &cards, want)
		}
	}
}
