package suite

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpuci/gpuci/internal/document"
)

// ctest applies a test preset's filters when it lists the tests, but its listing does not say what
// else the preset holds. This file reads those fields, by the rules of cmake-presets(7). ctest has
// accepted the files by then, so they are known to be valid and free of cycles.

// preset is a configure preset or a test preset, with the fields that bear on how tests run.
type preset struct {
	Name        string
	Inherits    presetNames
	Environment map[string]*string // A null stops a variable from being inherited.

	BinaryDir, Generator string // Configure presets only.

	ConfigurePreset             string
	InheritConfigureEnvironment *bool
	Configuration               string
	Execution                   struct {
		ResourceSpecFile string
		Timeout          *float64
	}

	// The folder and the schema version of the file that defines the preset.
	fileDir     string
	fileVersion int
}

// presetNames is a list that may be written as one string.
type presetNames []string

func (n *presetNames) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]string)(n))
}

// presetFiles holds the presets of a source folder, by name.
type presetFiles struct {
	sourceDir       string
	configure, test map[string]preset
	read            map[string]bool
}

var presetFileNames = []string{"CMakePresets.json", "CMakeUserPresets.json"}

func (f *presetFiles) readFile(path string) error {
	if f.read[path] {
		return nil
	}
	f.read[path] = true
	text, err := document.ReadText(path)
	if err != nil {
		return err
	}
	var file struct {
		Version                       int
		Include                       []string
		ConfigurePresets, TestPresets []preset
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	dir := filepath.Dir(path)
	for _, p := range file.ConfigurePresets {
		p.fileDir, p.fileVersion = dir, file.Version
		f.configure[p.Name] = p
	}
	for _, p := range file.TestPresets {
		p.fileDir, p.fileVersion = dir, file.Version
		f.test[p.Name] = p
	}
	for _, include := range file.Include {
		if err := f.readFile(within(dir, f.macros(preset{fileDir: dir}).expand(include))); err != nil {
			return err
		}
	}
	return nil
}

// inherited returns a preset with the fields that it takes from its parents. The earlier of two
// parents wins.
func inherited(presets map[string]preset, name string) preset {
	p := presets[name]
	p.Environment = withDefaults(p.Environment, nil)
	p.pinFileDir()
	for _, parentName := range p.Inherits {
		parent := inherited(presets, parentName)
		p.Environment = withDefaults(p.Environment, parent.Environment)
		p.BinaryDir = cmp.Or(p.BinaryDir, parent.BinaryDir)
		p.Generator = cmp.Or(p.Generator, parent.Generator)
		p.ConfigurePreset = cmp.Or(p.ConfigurePreset, parent.ConfigurePreset)
		p.InheritConfigureEnvironment = cmp.Or(p.InheritConfigureEnvironment, parent.InheritConfigureEnvironment)
		p.Configuration = cmp.Or(p.Configuration, parent.Configuration)
		p.Execution.ResourceSpecFile = cmp.Or(p.Execution.ResourceSpecFile, parent.Execution.ResourceSpecFile)
		p.Execution.Timeout = cmp.Or(p.Execution.Timeout, parent.Execution.Timeout)
	}
	return p
}

func withDefaults(own, defaults map[string]*string) map[string]*string {
	merged := map[string]*string{}
	maps.Copy(merged, defaults)
	maps.Copy(merged, own)
	return merged
}

// readPreset returns what the test preset of that name, in the current folder, says about a run.
func readPreset(name string) (ctestSettings, error) {
	sourceDir, err := os.Getwd()
	if err != nil {
		return ctestSettings{}, err
	}
	files := presetFiles{sourceDir: sourceDir, configure: map[string]preset{}, test: map[string]preset{}, read: map[string]bool{}}
	for _, file := range presetFileNames {
		if path := filepath.Join(sourceDir, file); exists(path) {
			if err := files.readFile(path); err != nil {
				return ctestSettings{}, err
			}
		}
	}
	if _, found := files.test[name]; !found {
		return ctestSettings{}, errors.New("there is no test preset of that name in this folder")
	}
	return files.settings(inherited(files.test, name)), nil
}

func (f *presetFiles) settings(test preset) ctestSettings {
	configure := inherited(f.configure, test.ConfigurePreset)
	configure.ConfigurePreset, test.Generator = configure.Name, configure.Generator
	if inherit := test.InheritConfigureEnvironment; inherit == nil || *inherit {
		test.Environment = withDefaults(test.Environment, configure.Environment)
	}
	macros := f.macros(test)
	settings := ctestSettings{
		build:        within(f.sourceDir, f.macros(configure).expand(configure.BinaryDir)),
		config:       test.Configuration,
		resourceSpec: macros.expand(test.Execution.ResourceSpecFile),
	}
	if test.Execution.Timeout != nil {
		settings.timeout = duration(*test.Execution.Timeout)
	}
	for _, name := range slices.Sorted(maps.Keys(test.Environment)) {
		if value := test.Environment[name]; value != nil {
			settings.environment = append(settings.environment, name+"="+macros.expand(*value))
		}
	}
	return settings
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
