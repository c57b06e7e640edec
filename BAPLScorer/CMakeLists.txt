bapl_module_files("${CMAKE_CURRENT_SOURCE_DIR}" scripts resources)
slicerMacroBuildScriptedModule(NAME BAPLScorer SCRIPTS ${scripts} RESOURCES ${resources} WITH_GENERIC_TESTS)
