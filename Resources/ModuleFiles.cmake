# Lists what a module ships: everything in its folder but hidden files, caches and build files.
# Slicer installs listed files only, and a list kept by hand fails only once the extension is installed.
function(bapl_module_files folder scripts_variable resources_variable)
  if(NOT CMAKE_SCRIPT_MODE_FILE)
    set(watch CONFIGURE_DEPENDS)
  endif()
  file(GLOB_RECURSE resources RELATIVE "${folder}" ${watch} "${folder}/*")
  list(FILTER resources EXCLUDE REGEX "(^|/)(\\.|__pycache__/|CMakeLists\\.txt$)|\\.egg-info/")
  set(scripts ${resources})
  list(FILTER scripts INCLUDE REGEX "\\.py$")
  list(FILTER resources EXCLUDE REGEX "\\.py$")
  set(${scripts_variable} ${scripts} PARENT_SCOPE)
  set(${resources_variable} ${resources} PARENT_SCOPE)
endfunction()
