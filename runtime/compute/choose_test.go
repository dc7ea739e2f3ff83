package compute

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/vulkan"
)

func TestChoose(t *testing.T) {
	var adapters []*vulkan.Adapter
	for _, info := range []backend.Info{
		{Name: "Big 0", Kind: backend.Discrete}, {Name: "Big 1", Kind: backend.Discrete},
		{Name: "Small", Kind: backend.Integrated}, {Name: "llvmpipe", Kind: backend.Software},
	} {
		adapters = append(adapters, &vulkan.Adapter{Info: info})
	}
	for _, c := range []struct {
		name, rank string
		from       int
		want       string
	}{
		{"", "", 0, "Big 0"}, {"", "1", 0, "Big 1"}, {"", "2", 0, "Big 0"}, {"big 0", "1", 0, "Big 0"},
		{"", "", 2, "Small"}, {"", "", 3, ""}, {"vulkan", "", 3, "llvmpipe"}, {"vulkan", "", 0, "Big 0"},
		{"LLVM", "5", 0, "llvmpipe"}, {"huge", "", 0, ""},
	} {
		t.Setenv("OMPI_COMM_WORLD_LOCAL_RANK", c.rank)
		r, err := parseRequest(c.name)
		must(t, err)
		got := ""
		if a := r.choose(adapters[c.from:]); a != nil {
			got = a.Info.Name
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestOpen(t *testing.T) {
	devices, err := Devices()
	must(t, err)
	want := devices[slices.IndexFunc(devices, func(d DeviceInfo) bool { return d.Kind != SoftwareVulkan })]
	t.Setenv("KILN_DEVICE", "")
	if got := open(t, "").Info(); got.Name != want.Name || !strings.Contains(got.Reason, "GPU") {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := open(t, "vulkan").Info(); got.Name != devices[0].Name {
		t.Errorf("got %v, want %v", got, devices[0])
	}
	t.Setenv("KILN_DEVICE", "go")
	if got := open(t, "").Info().String(); got != `go (Go loops): KILN_DEVICE is "go"` {
		t.Errorf("got %s", got)
	}
	t.Setenv("KILN_DEVICE", "abacus")
	_, err = Open()
	refused(t, err, ErrNoDevice, `KILN_DEVICE is "abacus"`, devices[0].Name)
	_, err = OpenNamed("go+groups=0")
	refused(t, err, ErrInvalid, "groups=0")
}

// The loader reads its environment once, so this test runs itself in a new process.
func TestWithoutADriver(t *testing.T) {
	if os.Getenv("VK_ICD_FILENAMES") != os.DevNull {
		cmd := exec.Command(os.Args[0], "-test.run=^TestWithoutADriver$")
		cmd.Env = append(os.Environ(), "VK_ICD_FILENAMES="+os.DevNull, "VK_DRIVER_FILES="+os.DevNull, "KILN_DEVICE=")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	dev := open(t, "")
	if info := dev.Info(); info.Kind != GoLoops || !strings.Contains(info.Reason, "driver") {
		t.Errorf("got %v", info)
	}
	must(t, newModel(t, dev, 1).serve(t.Context(), []int32{3}, []int32{0}, 2))
	_, err := OpenNamed("llvmpipe")
	refused(t, err, ErrNoDevice, "driver")
	devices, err := Devices()
	if refused(t, err, ErrNoDevice); len(devices) != 1 {
		t.Errorf("got %v, want the Go loops alone", devices)
	}
}
