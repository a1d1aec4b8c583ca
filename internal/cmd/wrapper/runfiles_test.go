package wrapper

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRunfilesAreFoundInTheManifest(t *testing.T) {
	manifest := filepath.Join(t.TempDir(), "MANIFEST")
	text := "main/empty \r\nmain/pkg/test.exe C:/out dir/test.exe\r\nother/tool.exe C:/x/tool.exe\r\n main/a\\sb/тест.exe C:\\bout\\bsa b.exe\r\n"
	if err := os.WriteFile(manifest, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("RUNFILES_MANIFEST_FILE", manifest)
	t.Setenv("TEST_WORKSPACE", "main")
	t.Setenv("RUNFILES_MANIFEST_ONLY", "")
	if got := runfile("pkg/test.exe"); got != "pkg/test.exe" {
		t.Errorf("with a tree of links, got %q", got)
	}
	t.Setenv("RUNFILES_MANIFEST_ONLY", "1")
	for relative, want := range map[string]string{
		"pkg/test.exe": "C:/out dir/test.exe", `.\pkg\test.exe`: "C:/out dir/test.exe", "../other/tool.exe": "C:/x/tool.exe",
		"a b/тест.exe": `C:\out\sa b.exe`, "python": "python", "empty": "empty",
	} {
		if got := runfile(relative); got != want {
			t.Errorf("%s: got %q, want %q", relative, got, want)
		}
	}
}
