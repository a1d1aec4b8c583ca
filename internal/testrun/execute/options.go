package execute

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
)

// DisableVariable names the switch that turns gpuci off.
const DisableVariable = "GPUCI_DISABLE"

// Options apply to every test of a Host. The zero value is the default.
type Options struct {
	StateDir string        // the ledger's folder
	MaxWait  time.Duration // bounds each wait for cards; 0 for no bound
	// Deadline, if set, is when the last wait must end, the retry's included.
	Deadline time.Time

	NoRetry bool
	// Confirm runs a test again alone after any failure or timeout beside neighbours, whatever it printed.
	Confirm     bool
	OOMMessages []string // evidence of exhaustion, beside the built-in messages

	DeviceIDs DeviceIDs
	HideGPU   bool // from cpu tests
	FewerGPUs bool // run a test that needs more or larger cards than the job has on those it has
	// ResidentMiB is how much memory a resident may keep on a card that is given whole.
	ResidentMiB int64
	// Settle waits up to a second before a run alone, until earlier work no longer shows in the
	// card's utilisation. Otherwise such a run may have no figure for it.
	Settle bool
}

// DeviceIDs says how a test's CUDA_VISIBLE_DEVICES names its cards. Empty acts as ByUUID.
type DeviceIDs string

// The ways to name cards.
const (
	ByUUID  DeviceIDs = "uuid"
	ByIndex DeviceIDs = "index" // in PCI order; UUIDs are still used where only they work
)

// ParseDeviceIDs reads "index" or "uuid".
func ParseDeviceIDs(text string) (DeviceIDs, error) {
	if ids := DeviceIDs(strings.ToLower(text)); ids == ByUUID || ids == ByIndex {
		return ids, nil
	}
	return "", fmt.Errorf("%q is neither index nor uuid", text)
}

// OptionsFromEnv reads the GPUCI_ variables. Its error names the variable.
func OptionsFromEnv() (Options, error) {
	o := Options{StateDir: os.Getenv(ledger.FolderVariable)}
	for line := range strings.Lines(os.Getenv("GPUCI_OOM_MESSAGES")) {
		if message := strings.TrimSpace(line); message != "" {
			o.OOMMessages = append(o.OOMMessages, message)
		}
	}
	return o, errors.Join(
		fromEnv("GPUCI_MAX_WAIT", ParseWait, &o.MaxWait),
		fromEnv("GPUCI_NO_RETRY", parseSwitch, &o.NoRetry),
		fromEnv("GPUCI_CONFIRM", parseSwitch, &o.Confirm),
		fromEnv("GPUCI_DEVICE_IDS", ParseDeviceIDs, &o.DeviceIDs),
		fromEnv("GPUCI_HIDE_GPU", parseSwitch, &o.HideGPU),
		fromEnv("GPUCI_FEWER_GPUS", parseSwitch, &o.FewerGPUs),
		fromEnv("GPUCI_SETTLE", parseSwitch, &o.Settle),
		fromEnv("GPUCI_RESIDENT_MEMORY", parseResident, &o.ResidentMiB),
	)
}

// Disabled reports whether the user has turned gpuci off.
func Disabled() (off bool, err error) {
	err = fromEnv(DisableVariable, parseSwitch, &off)
	return off, err
}

func fromEnv[T any](name string, parse func(string) (T, error), into *T) error {
	return ParseSetting(name, os.Getenv(name), parse, into)
}

// ParseSetting parses the text of a flag or variable into a value, which it leaves alone if the
// text is blank. Its error names the setting.
func ParseSetting[T any](name, text string, parse func(string) (T, error), into *T) error {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil
	}
	value, err := parse(text)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	*into = value
	return nil
}

// parseSwitch reads the usual ways to say yes and no.
func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "1", "true", "yes", "on":
		return true, nil
	case "0", "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither 1 nor 0", text)
}

// ParseWait reads a bound on waiting, such as "90s" or "10m"; a bare number is seconds. Zero means
// not to wait at all, so it becomes the shortest bound there is.
func ParseWait(text string) (time.Duration, error) {
	withUnit := text
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		withUnit += "s"
	}
	limit, err := time.ParseDuration(withUnit)
	if err != nil || limit < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 90s or 10m", text)
	}
	return max(limit, time.Nanosecond), nil
}

func parseResident(text string) (int64, error) {
	mib, err := size.ParseMiB(text)
	return max(mib, 1), err // To the ledger 0 means its default.
}
