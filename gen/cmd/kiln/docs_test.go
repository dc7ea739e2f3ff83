package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A shell runs commands in a folder of its own.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func newShell(t *testing.T) *shell { return &shell{t, t.TempDir(), os.Environ()} }

// run returns all that a command prints, and then its exit status unless that is 0.
func (sh *shell) run(command string) string {
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir, cmd.Env = sh.dir, sh.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		return string(output) + "[exit status " + strconv.Itoa(exitStatus(err)) + "]\n"
	}
	return string(output)
}

// expect runs a command and compares its output with want, in which "..." stands for any text and runs of spaces are alike.
func (sh *shell) expect(command, want string) {
	sh.t.Helper()
	got := sh.run(command)
	squeeze := func(text string) string { return regexp.MustCompile(`[ \t]+`).ReplaceAllString(text, " ") }
	pattern := strings.NewReplacer(`\.\.\.`+"\n", `.*`, `\.\.\.`, `.*`).Replace(regexp.QuoteMeta(squeeze(want)))
	const failed = "[exit status"
	if !regexp.MustCompile(`(?s)^`+pattern+`$`).MatchString(squeeze(got)) || strings.Contains(got, failed) != strings.Contains(want, failed) {
		sh.t.Fatalf("$ %s\n%s\nwant:\n%s", command, got, want)
	}
}

func (sh *shell) write(name, text string) {
	path := filepath.Join(sh.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		sh.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		sh.t.Fatal(err)
	}
}

// follow does what a page says. A code block with title=NAME is that file, and a console block is commands with their output.
// A text block is only for reading.
func (sh *shell) follow(page string) {
	text, err := os.ReadFile(filepath.Join(repository(sh.t), page))
	if err != nil {
		sh.t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?ms)^```(\\w*)(?: title=(\\S+))?\n(.*?)^```$").FindAllStringSubmatch(string(text), -1) {
		switch language, name, body := block[1], block[2], block[3]; {
		case name != "":
			sh.write(name, body)
		case language == "console":
			for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(body, -1)[1:] {
				command, want, _ := strings.Cut(step, "\n")
				sh.expect(command, want)
			}
		case language != "text":
			sh.t.Errorf("%s has a block that is not tested:\n%s", page, body)
		}
	}
}

func TestReferencePages(t *testing.T) {
	for _, page := range []string{"README.md", "docs/architecture.md", "docs/command.md", "docs/go-loops.md", "docs/memory.md", "docs/reuse.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t)
			sh.expect("go mod init example.com/user && go work init . '"+repository(t)+"'", "...")
			sh.follow(page)
		})
	}
}

// TestTutorialInASeparateModule starts with go get -tool, which here fetches the working tree from a local Git URL.
func TestTutorialInASeparateModule(t *testing.T) {
	t.Parallel()
	origin := newShell(t)
	origin.env = append(origin.env, "GIT_DIR="+origin.dir, "GIT_WORK_TREE="+repository(t), "GIT_INDEX_FILE="+filepath.Join(origin.dir, "index"),
		"GIT_CONFIG_GLOBAL="+os.DevNull)
	origin.expect("git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm snapshot", "...")

	user := newShell(t)
	user.env = append(user.env,
		// Git may only read files, and other modules come from this machine's cache.
		"GOPRIVATE=github.com/kiln/kiln", "GONOPROXY=", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+origin.dir+".insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/kiln/kiln",
		"GOPROXY=file://"+filepath.Join(goEnv(t, "GOMODCACHE"), "cache", "download"), "GOSUMDB=off", "GOTOOLCHAIN=local",
		"GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw", "GOWORK=off", "CGO_ENABLED=0")
	user.follow("docs/tutorial.md")
}

func TestHelpExamples(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.write("inputs.json", `{"x": {"shape": [1, 4], "data": [1, 2, 3, 4]}}`)
	sh.write("buffers.csv", "id,lower,upper,size\na,0,1,8\n")
	sh.expect("kiln init && kiln run -device reference -in inputs.json -o . norm.yaml && mv y.npy x.npy", "...")
	for _, c := range commands {
		sh.expect("kiln help "+c.name, "usage: kiln "+c.name+"...examples:\n  kiln "+c.name+"...")
		for _, example := range c.examples {
			sh.expect(example, "...")
		}
	}
}
