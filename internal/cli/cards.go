package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/size"
)

// The limits of a list of cards, which only catch typing mistakes.
const (
	maxCards   = 1024
	maxCardMiB = 1 << 30
)

// CardSizes is the memory of each of a machine's cards, in MiB. It is the value of every --cards
// flag, which describes a machine to a command that would otherwise ask the driver.
type CardSizes []int64

// AddCardsFlag defines --cards. The help gets an example of the syntax added to it.
func AddCardsFlag(flags *pflag.FlagSet, cards *CardSizes, help string) {
	flags.Var(cards, "cards", help+", such as 16GiB or 2x16GiB,40GiB")
}

// AddAlias gives a flag a second name that the help does not show. Either name counts as a use of
// the flag itself, as flags.Changed reports it.
func AddAlias(flags *pflag.FlagSet, name, alias string) {
	normalize := flags.GetNormalizeFunc()
	flags.SetNormalizeFunc(func(flags *pflag.FlagSet, given string) pflag.NormalizedName {
		normal := normalize(flags, given)
		if string(normal) == alias {
			return pflag.NormalizedName(name)
		}
		return normal
	})
}

var cardCount = regexp.MustCompile(`^\s*(\d+)\s*[xX×*]`)

// Set adds the cards of a list such as "2x16GiB,40GiB".
func (c *CardSizes) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		count := 1
		if fields := cardCount.FindStringSubmatch(item); fields != nil {
			count, _ = strconv.Atoi(fields[1])
			item = item[len(fields[0]):]
		}
		mib, err := size.ParseMiB(item)
		switch {
		case err != nil:
			return err
		case mib == 0 || mib > maxCardMiB:
			return fmt.Errorf("no card has %s of memory", strings.TrimSpace(item))
		case count < 1 || count > maxCards-len(*c):
			return fmt.Errorf("write from 1 to %d cards, such as 2x16GiB", maxCards)
		}
		*c = append(*c, slices.Repeat([]int64{mib}, count)...)
	}
	return nil
}

func (c *CardSizes) String() string {
	var items []string
	for _, mib := range *c {
		items = append(items, size.FormatMiB(mib))
	}
	return strings.Join(items, ",")
}

// Type names the value in help.
func (c *CardSizes) Type() string { return "SIZES" }
