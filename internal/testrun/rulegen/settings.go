package rulegen

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// settingKey finds the start of each setting. A value runs to the next one, so "2 GiB" is whole.
var settingKey = regexp.MustCompile(`(?:^|\s)([\w-]+)\s*=`)

const settingsHelp = "group=cpu|shared|exclusive, memory=SIZE or gpus=N|all"

// parseSettings reads the KEY=VALUE part of an overrides line.
func (o *override) parseSettings(text string) error {
	text = strings.Join(strings.Fields(text), " ")
	keys := settingKey.FindAllStringSubmatchIndex(text, -1)
	if text == "" {
		return errors.New("the pattern needs a setting after it: " + settingsHelp)
	}
	if len(keys) == 0 || keys[0][0] > 0 {
		word, _, _ := strings.Cut(text, " ")
		return fmt.Errorf("%q is not a setting: use %s, and quote a pattern that has spaces", word, settingsHelp)
	}
	seen := map[string]bool{}
	for i, at := range keys {
		end := len(text)
		if i+1 < len(keys) {
			end = keys[i+1][0]
		}
		key := strings.ToLower(text[at[2]:at[3]])
		if seen[key] {
			return fmt.Errorf("%s is set twice", key)
		}
		seen[key] = true
		if err := o.set(key, strings.Trim(text[at[1]:end], ` "'`)); err != nil {
			return err
		}
	}
	return o.reconcile()
}

func (o *override) set(key, value string) (err error) {
	switch key {
	case "group":
		o.group, err = record.ParseGroup(strings.ToLower(value))
	case "memory":
		o.memoryMiB, err = size.ParseMiB(value)
		if err == nil && (o.memoryMiB == 0 || o.memoryMiB > rules.MaxMemoryMiB) {
			err = fmt.Errorf("memory=%s must be above 0 and at most %s", value, size.FormatMiB(rules.MaxMemoryMiB))
		}
	case "gpus":
		o.gpus, err = parseGPUs(value)
	default:
		err = fmt.Errorf("unknown setting %q: use %s", key, settingsHelp)
	}
	return err
}

func parseGPUs(value string) (*int, error) {
	if strings.EqualFold(value, "all") {
		return new(rules.AllGPUs), nil
	}
	count, err := strconv.Atoi(value)
	if err != nil || count < 1 || count > rules.MaxGPUs {
		return nil, fmt.Errorf("gpus=%s must be all, or a number from 1 to %d", value, rules.MaxGPUs)
	}
	return &count, nil
}

// reconcile sets the group that the other settings imply, and refuses a contradiction.
func (o *override) reconcile() error {
	all := o.gpus != nil && *o.gpus == rules.AllGPUs
	switch {
	case o.group == rules.CPU && (o.memoryMiB > 0 || o.gpus != nil):
		return errors.New("a cpu test takes neither memory nor gpus")
	case o.group == rules.Exclusive && o.memoryMiB > 0:
		return errors.New("an exclusive test gets whole cards, so it takes no memory")
	case all && (o.group == rules.Shared || o.memoryMiB > 0):
		return errors.New("a shared test needs a number of gpus, not all")
	case all:
		o.group = rules.Exclusive
	case o.memoryMiB > 0:
		o.group = rules.Shared
	}
	return nil
}
