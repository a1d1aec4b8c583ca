package wrapper

import (
	"os"
	"path"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
)

// runfile returns where a path in a test's runfiles really is. On Windows, Bazel usually writes a
// manifest in place of the tree of links, and resolves only the wrapper's own path. A path that the
// manifest lacks is returned as it is, so that the error names what the user wrote.
func runfile(relative string) string {
	if os.Getenv("RUNFILES_MANIFEST_ONLY") != "1" || relative == "" {
		return relative
	}
	manifest, err := document.ReadText(os.Getenv("RUNFILES_MANIFEST_FILE"))
	if err != nil {
		return relative
	}
	// Joining also resolves "../REPOSITORY/FILE", which is how another repository's file is named.
	wanted := path.Join(os.Getenv("TEST_WORKSPACE"), strings.ReplaceAll(relative, `\`, "/"))
	for line := range strings.SplitSeq(string(manifest), "\n") {
		line, escaped := strings.CutPrefix(line, " ")
		name, target, _ := strings.Cut(line, " ")
		if escaped {
			name, target = manifestEscapes.Replace(name), manifestEscapes.Replace(target)
		}
		if name == wanted && target != "" {
			return target
		}
	}
	return relative
}

// manifestEscapes apply to the lines that start with a space.
var manifestEscapes = strings.NewReplacer(`\s`, " ", `\n`, "\n", `\b`, `\`)
