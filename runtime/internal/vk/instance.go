package vk

import (
	"fmt"
	"slices"
	"sync"
	"unsafe"
)

const (
	validationLayer      = "VK_LAYER_KHRONOS_validation"
	portabilityExtension = "VK_KHR_portability_enumeration"
)

var loader = sync.OnceValues(openLoader)

// NewInstance creates an instance, which lasts as long as the process. With validate it
// runs under the validation layer, synchronization checks included; see TakeMessages.
func NewInstance(validate bool) (*API, Instance, error) {
	getProcAddr, err := loader()
	if err != nil {
		return nil, 0, fmt.Errorf("loading the Vulkan library: %w", err)
	}
	a := &API{fn: new(functions), optional: new(optionalFunctions)}
	var global struct{ CreateInstance, EnumerateInstanceExtensionProperties uintptr }
	if err := resolve(a, getProcAddr, 0, &global); err != nil {
		return nil, 0, err
	}
	available, err := extensionNames(a, global.EnumerateInstanceExtensionProperties, 0)
	if err != nil {
		return nil, 0, fmt.Errorf("listing Vulkan's extensions: %w", err)
	}
	var instance Instance
	switch r := a.call(global.CreateInstance, ref(a, instanceInfo(available, validate)), 0, ref(a, &instance)); r {
	case Success:
	case ErrorLayerNotPresent:
		return nil, 0, fmt.Errorf("%s is not installed (Debian: vulkan-validationlayers): %w", validationLayer, r)
	case ErrorIncompatibleDriver:
		return nil, 0, fmt.Errorf("no Vulkan 1.1 driver is installed: %w", r)
	default:
		return nil, 0, fmt.Errorf("starting Vulkan: %w", r)
	}
	if err := resolve(a, getProcAddr, instance, a.fn); err != nil {
		return nil, 0, err
	}
	_ = resolve(a, getProcAddr, instance, a.optional)
	if validate {
		err = listen(a, getProcAddr, instance)
	}
	return a, instance, err
}

func instanceInfo(available []string, validate bool) *InstanceCreateInfo {
	info := &InstanceCreateInfo{
		Header: Header{SType: StructureTypeInstanceCreateInfo},
		ApplicationInfo: &ApplicationInfo{
			Header:     Header{SType: StructureTypeApplicationInfo},
			EngineName: CString("kiln"),
			APIVersion: Version13,
		},
	}
	var layers, extensions []string
	// The loader hides MoltenVK from programs that do not ask for it.
	if slices.Contains(available, portabilityExtension) {
		extensions = append(extensions, portabilityExtension)
		info.Flags = InstanceCreateEnumeratePortability
	}
	if validate {
		layers = append(layers, validationLayer)
		extensions = append(extensions, "VK_EXT_debug_utils", "VK_EXT_validation_features")
		features := &ValidationFeatures{
			Header:                        Header{SType: StructureTypeValidationFeatures},
			EnabledValidationFeatureCount: 1,
			EnabledValidationFeatures:     new(uint32(ValidationFeatureEnableSynchronizationValidation)),
		}
		info.Chain(&features.Header)
	}
	info.EnabledLayerNames, info.EnabledLayerCount = CStrings(layers)
	info.EnabledExtensionNames, info.EnabledExtensionCount = CStrings(extensions)
	return info
}

// ValidationLayerVersion returns the version of Vulkan that the validation layer was written for, or 0 if there is none.
func ValidationLayerVersion() uint32 {
	a := new(API)
	var global struct{ EnumerateInstanceLayerProperties uintptr }
	if getProcAddr, err := loader(); err != nil || resolve(a, getProcAddr, 0, &global) != nil {
		return 0
	}
	layers, _ := list[LayerProperties](a, func(count, items uintptr) error {
		return a.check(global.EnumerateInstanceLayerProperties, count, items)
	})
	for i := range layers {
		if GoString(layers[i].LayerName[:]) == validationLayer {
			return layers[i].SpecVersion
		}
	}
	return 0
}

func extensionNames(a *API, fn uintptr, leading ...uintptr) ([]string, error) {
	properties, err := list[ExtensionProperties](a, func(count, items uintptr) error {
		return a.check(fn, append(leading, count, items)...)
	})
	names := make([]string, len(properties))
	for i := range properties {
		names[i] = GoString(properties[i].ExtensionName[:])
	}
	return names, err
}

var messages struct {
	sync.Mutex
	texts []string
}

func listen(a *API, getProcAddr uintptr, instance Instance) error {
	var debug struct{ CreateDebugUtilsMessengerEXT uintptr }
	if err := resolve(a, getProcAddr, instance, &debug); err != nil {
		return err
	}
	_, err := create[uintptr](a, debug.CreateDebugUtilsMessengerEXT, instance, &DebugUtilsMessengerCreateInfo{
		Header:          Header{SType: StructureTypeDebugUtilsMessengerCreateInfo},
		MessageSeverity: DebugUtilsMessageSeverityWarning | DebugUtilsMessageSeverityError,
		MessageType:     DebugUtilsMessageTypeValidation,
		UserCallback:    newCallback(onMessage),
	})
	return err
}

// A messageCallback is a PFN_vkDebugUtilsMessengerCallbackEXT.
type messageCallback = func(severity, kind uintptr, data *DebugUtilsMessengerCallbackData, user uintptr) uintptr

func onMessage(_, _ uintptr, data *DebugUtilsMessengerCallbackData, _ uintptr) uintptr {
	var text []byte
	for p := unsafe.Pointer(data.Message); *(*byte)(p) != 0; p = unsafe.Add(p, 1) {
		text = append(text, *(*byte)(p))
	}
	messages.Lock()
	defer messages.Unlock()
	messages.texts = append(messages.texts, string(text))
	return 0
}

// TakeMessages returns the warnings and errors that the validation layer has reported since the last call.
func TakeMessages() []string {
	messages.Lock()
	defer messages.Unlock()
	texts := messages.texts
	messages.texts = nil
	return texts
}
