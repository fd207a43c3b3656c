file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tovrin_server STATIC ${sources})
tovrin_compile_by_folder(tovrin_server ${sources})
target_include_directories(tovrin_server PUBLIC ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(tovrin_server PUBLIC tovrin_serving PRIVATE tovrin_http tovrin_web)

# A library of its own, so that no other file sees the folder of cpp-httplib's header.
add_library(tovrin_http STATIC http/http.cpp http/no_http.cpp)
target_compile_definitions(tovrin_http PRIVATE TOVRIN_SERVER=$<BOOL:${TOVRIN_SERVER}>)
set_target_properties(tovrin_http PROPERTIES UNITY_BUILD OFF)
target_include_directories(tovrin_http PRIVATE ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(tovrin_http PRIVATE tovrin_base $<TARGET_NAME_IF_EXISTS:PkgConfig::httplib>)

# Nothing here is hot.
target_compile_options(tovrin_server PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_options(tovrin_http PRIVATE $<$<CONFIG:Release>:-O1>)
