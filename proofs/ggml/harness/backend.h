// The backend as a scheduler sees it. Older trees have no registry and no devices.
#pragma once

namespace kernspec {

ggml_backend_buffer_type_t buffer_type;

#ifdef KERNSPEC_HAS_ggml_backend_cuda_reg

ggml_backend_dev_t device;
decltype(device->iface.init_backend(device, nullptr)) backend;

void start_backend() {
    ggml_backend_reg_t registry = ggml_backend_cuda_reg();
    device = registry->iface.get_device(registry, 0);
    buffer_type = device->iface.get_buffer_type(device);
    backend = device->iface.init_backend(device, nullptr);
}

bool is_supported(const ggml_tensor *node) { return device->iface.supports_op(device, node); }

extern "C" ggml_backend_dev_t kernspec_registered_device(ggml_backend_reg_t registry, size_t index) {
    return registry->iface.get_device(registry, index);
}

#else

ggml_backend_t backend;

// What a fork adds after the device's number is optional settings.
template <typename... Settings> ggml_backend_t first_device(ggml_backend_t (*start)(int, Settings...)) {
    return start(0, Settings{}...);
}

void start_backend() {
    backend = first_device(ggml_backend_cuda_init);
    buffer_type = backend->iface.get_default_buffer_type(backend);
}

bool is_supported(const ggml_tensor *node) { return backend->iface.supports_op(backend, node); }

#endif

}
