package suite

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// presetMacros expands ${NAME}, $env{NAME} and $penv{NAME} in the fields of one preset.
type presetMacros struct {
	values      map[string]string
	environment map[string]*string
}

var presetMacro = regexp.MustCompile(`\$(env|penv|)\{([^}]*)\}`)

func (f *presetFiles) macros(p preset) presetMacros {
	return presetMacros{environment: p.Environment, values: map[string]string{
		"sourceDir":           filepath.ToSlash(f.sourceDir),
		"sourceParentDir":     filepath.ToSlash(filepath.Dir(f.sourceDir)),
		"sourceDirName":       filepath.Base(f.sourceDir),
		"presetName":          p.Name,
		"configurePresetName": p.ConfigurePreset,
		"generator":           p.Generator,
		"hostSystemName":      strings.ToUpper(runtime.GOOS[:1]) + runtime.GOOS[1:],
		"fileDir":             filepath.ToSlash(p.fileDir),
		"dollar":              "$",
		"pathListSep":         string(os.PathListSeparator),
	}}
}

func (m presetMacros) expand(text string) string {
	return presetMacro.ReplaceAllStringFunc(text, func(macro string) string {
		parts := presetMacro.FindStringSubmatch(macro)
		switch namespace, name := parts[1], parts[2]; {
		case namespace == "":
			return m.values[name]
		case namespace == "env" && m.environment[name] != nil:
			return m.expand(*m.environment[name])
		default:
			return os.Getenv(name)
		}
	})
}

// pinFileDir expands ${fileDir} before the preset is inherited, where the version of its file says
// that the macro means the folder of the file in which it is written. In older versions it means
// the folder of the preset that is used.
func (p *preset) pinFileDir() {
	const firstVersion = 12
	if p.fileVersion < firstVersion {
		return
	}
	pin := strings.NewReplacer("${fileDir}", strings.ReplaceAll(filepath.ToSlash(p.fileDir), "$", "${dollar}")).Replace
	p.BinaryDir, p.Execution.ResourceSpecFile = pin(p.BinaryDir), pin(p.Execution.ResourceSpecFile)
	for name, value := range p.Environment {
		if value != nil {
			p.Environment[name] = new(pin(*value))
		}
	}
}
