package compute

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/cpu"
	"github.com/kiln/kiln/runtime/internal/vulkan"
	"github.com/kiln/kiln/runtime/plan"
)

// A Kind is a class of devices.
type Kind uint8

// The kinds.
const (
	DiscreteGPU    = Kind(backend.Discrete)
	IntegratedGPU  = Kind(backend.Integrated)
	SoftwareVulkan = Kind(backend.Software) // such as lavapipe
	GoLoops        = Kind(backend.Go)
)

func (k Kind) String() string {
	switch k {
	case DiscreteGPU:
		return "discrete GPU"
	case IntegratedGPU:
		return "integrated GPU"
	case SoftwareVulkan:
		return "software Vulkan"
	case GoLoops:
		return "Go loops"
	}
	return fmt.Sprintf("Kind(%d)", uint8(k))
}

// DeviceInfo says what a device is.
type DeviceInfo struct {
	Name string
	Kind Kind
	// Reason says why an open device was chosen.
	Reason string
	// MemoryBytes is the size of the memory that holds buffers, or 0 if it is not known. Other processes use it too.
	MemoryBytes int64
	// BindingBytes is the most that one buffer can take, or one slice of a stacked buffer.
	BindingBytes int64
	// MatrixUnits lists the types of factors that they multiply, each with its shape, as in "f16 16x16x16". It is empty without any.
	MatrixUnits string
}

func (i DeviceInfo) String() string {
	if i.Reason == "" {
		return fmt.Sprintf("%s (%s)", i.Name, i.Kind)
	}
	return fmt.Sprintf("%s (%s): %s", i.Name, i.Kind, i.Reason)
}

func describe(info *backend.Info, reason string) DeviceInfo {
	var units []string
	for t, shape := range info.Matrices {
		if shape.Rows > 0 {
			units = append(units, fmt.Sprintf("%s %dx%dx%d", plan.Type(t), shape.Rows, shape.Cols, shape.Depth))
		}
	}
	return DeviceInfo{
		Name: info.Name, Kind: Kind(info.Kind), Reason: reason,
		MemoryBytes: info.MemoryBytes, BindingBytes: info.BindingBytes, MatrixUnits: strings.Join(units, ", "),
	}
}

// Devices lists the Vulkan devices, best first, and then the Go loops.
// An error says why there is no Vulkan device; the list is valid all the same.
func Devices() ([]DeviceInfo, error) {
	adapters, err := vulkan.Adapters(validationWanted())
	var list []DeviceInfo
	for _, a := range adapters {
		list = append(list, describe(&a.Info, ""))
	}
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrNoDevice, err)
	}
	return append(list, describe(cpu.Info(), "")), err
}

func validationWanted() bool {
	on, _ := strconv.ParseBool(os.Getenv("KILN_VALIDATE"))
	return on
}

// Open opens the device that KILN_DEVICE names. If that is not set it takes the best GPU, or else the Go loops;
// an instance that this GPU cannot run then runs on the Go loops too.
func Open() (*Device, error) { return OpenNamed("") }

// OpenNamed opens a device by name, and never falls back to another. The name is "go" for the Go loops,
// "vulkan" for the best Vulkan device even if it runs in software, or part of a Vulkan device's name in any
// letter case. The empty name means the same as Open. Switches for tests may follow, as in "llvmpipe+poison";
// docs/runtime.md lists them.
func OpenNamed(name string) (*Device, error) {
	origin := "the name"
	if name == "" || name[0] == '+' {
		name, origin = os.Getenv("KILN_DEVICE")+name, "KILN_DEVICE"
	}
	r, err := parseRequest(name)
	if err != nil {
		return nil, err
	}
	asked := fmt.Sprintf("%s is %q", origin, r.name)
	if r.name == "go" {
		return openGo(r, asked), nil
	}
	adapters, err := vulkan.Adapters(r.validate)
	adapter := r.choose(adapters)
	switch {
	case adapter != nil && r.name != "":
		return openVulkan(adapter, r, asked)
	case adapter != nil:
		d, err := openVulkan(adapter, r, "the best GPU")
		if err != nil {
			return openGo(r, err.Error()), nil
		}
		return d, nil
	case r.name == "" && err != nil:
		return openGo(r, "no GPU: "+err.Error()), nil
	case r.name == "":
		return openGo(r, "no GPU, and software Vulkan is used only when named"), nil
	case err != nil:
		return nil, fmt.Errorf("%w: %s, but %w", ErrNoDevice, asked, err)
	}
	var names []string
	for _, a := range adapters {
		names = append(names, strconv.Quote(a.Info.Name))
	}
	return nil, fmt.Errorf(`%w: %s, but the devices are %s and "go"`, ErrNoDevice, asked, strings.Join(names, ", "))
}

// A request is a device's name and its switches.
type request struct {
	name     string
	validate bool
	poison   bool
	vulkan   vulkan.Options
}

func parseRequest(text string) (request, error) {
	parts := strings.Split(strings.ToLower(strings.TrimSpace(text)), "+")
	r := request{name: parts[0], validate: validationWanted()}
	for _, part := range parts[1:] {
		switch part {
		case "validate":
			r.validate = true
		case "poison":
			r.poison = true
		case "minimal":
			r.vulkan.Minimal = true
		case "wide":
			r.vulkan.Keep = plan.Int64 | plan.Float64
		case "staged":
			r.vulkan.Staged = true
		default:
			limit, count, _ := strings.Cut(part, "=")
			n, err := strconv.ParseUint(count, 10, 32)
			switch {
			case limit == "groups" && err == nil && n > 0:
				r.vulkan.MaxGroups = uint32(n)
			case limit == "binding" && err == nil && n >= 1024:
				r.vulkan.BindingBytes = int64(n)
			default:
				return r, invalid("device %q: the switch %q is none of validate, poison, minimal, wide, staged, groups=N and binding=N, from 1024 on", text, part)
			}
		}
	}
	return r, nil
}

// choose returns the best adapter that matches, or nil. The ranks of an MPI job on one host take turns among equals.
func (r *request) choose(adapters []*vulkan.Adapter) *vulkan.Adapter {
	var best []*vulkan.Adapter
	for _, a := range adapters {
		matches := r.name == "vulkan" || strings.Contains(strings.ToLower(a.Info.Name), r.name)
		if r.name == "" {
			matches = a.Info.Kind != backend.Software
		}
		if matches && (best == nil || a.Info.Kind == best[0].Info.Kind) {
			best = append(best, a)
		}
	}
	if best == nil {
		return nil
	}
	rank, _ := strconv.ParseUint(cmp.Or(os.Getenv("OMPI_COMM_WORLD_LOCAL_RANK"), os.Getenv("MPI_LOCALRANKID"), os.Getenv("SLURM_LOCALID")), 10, 32)
	return best[rank%uint64(len(best))]
}
