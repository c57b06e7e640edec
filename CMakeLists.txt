cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(BAPL)

# The address of the repository stands once, in the Extensions Index entry.
file(READ "${CMAKE_CURRENT_SOURCE_DIR}/Resources/BAPL.json" index_entry)
string(JSON repository GET "${index_entry}" scm_url)
string(JSON revision GET "${index_entry}" scm_revision)
string(REGEX REPLACE "\\.git$" "" repository "${repository}")

set(EXTENSION_HOMEPAGE "${repository}")
set(EXTENSION_CONTRIBUTORS "The SlicerBAPL contributors")
set(EXTENSION_DESCRIPTION "Grades the brain amyloid plaque load (BAPL) of an amyloid PET, measures its Centiloid, and retrains on a site's own reads. Research use only.")
set(EXTENSION_ICONURL "${repository}/raw/${revision}/Resources/BAPL.png")
set(EXTENSION_SCREENSHOTURLS "${repository}/raw/${revision}/Resources/Screenshots/workstation.png")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

include(Resources/ModuleFiles.cmake)
add_subdirectory(BAPLScorer)
add_subdirectory(BAPLTrainer)

install(FILES LICENSE NOTICE scripts/train.py DESTINATION ${Slicer_INSTALL_SHARE_DIR}/BAPL COMPONENT RuntimeLibraries)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
