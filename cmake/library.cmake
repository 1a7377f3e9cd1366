# libcellfill: one object library for each directory, each of which uses only those above it.
add_library(cellfill_internal INTERFACE)
target_include_directories(cellfill_internal INTERFACE include src ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(cellfill_internal INTERFACE cereal::cereal fmt::fmt tsl::robin_map)

# OPTIMIZE lowers the optimization level of a directory without hot loops, to shorten the build.
function(add_component directory)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" OPTIMIZE "SOURCES;LINKS")
  string(REPLACE / _ target cellfill_${directory}_objects)
  list(TRANSFORM arg_SOURCES PREPEND src/${directory}/)
  add_library(${target} OBJECT ${arg_SOURCES})
  target_link_libraries(${target} PUBLIC cellfill_internal ${arg_LINKS})
  if(arg_OPTIMIZE)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O${arg_OPTIMIZE}>)
  endif()
  set(components ${components} ${target} PARENT_SCOPE)
endfunction()

add_component(base
  SOURCES option_marks.cpp parallel.cpp url.cpp
  LINKS TBB::tbb)
add_component(text
  SOURCES entity_keys.cpp group_patterns.cpp ngrams.cpp similar_rows.cpp similarity.cpp
          substring_matcher.cpp suffix_array.cpp unicode.cpp
  LINKS ICU::uc)
add_component(table
  SOURCES column_dependency.cpp date_format.cpp distinct_spellings.cpp field.cpp integer_labels.cpp
          label_aliases.cpp label_encoder.cpp marker_notes.cpp missing_tokens.cpp mixed_dates.cpp
          mixed_units.cpp number_format.cpp placeholder_labels.cpp raw_table.cpp row_order.cpp
          schema_inference.cpp sentinel_values.cpp table.cpp type_inference.cpp
  LINKS ICU::uc)
add_component(file OPTIMIZE 2
  SOURCES codecs.cpp compression.cpp encoding.cpp files.cpp output_file.cpp plugin.cpp snapshot.cpp
          zip.cpp
  LINKS ICU::uc ZLIB::ZLIB LibArchive::LibArchive PkgConfig::libzip PkgConfig::libzstd
          ${CMAKE_DL_LIBS})
add_component(llm OPTIMIZE 1
  SOURCES chat_response.cpp client.cpp http.cpp llm_session.cpp local_server.cpp reply_cache.cpp
  LINKS nlohmann_json::nlohmann_json PkgConfig::libcurl)
add_component(ml
  SOURCES boosting.cpp conditional_logit.cpp gaussian.cpp ivf_index.cpp kernel_regression.cpp
          kernel_training.cpp kriging.cpp matrix.cpp ridge.cpp robust_ridge.cpp
          simplex_least_squares.cpp sparse_linear.cpp sparse_neighbors.cpp tree_ensemble.cpp
          tree_grower.cpp
  LINKS Eigen3::Eigen)
add_component(validation OPTIMIZE 2
  SOURCES amputation.cpp metrics.cpp validation_split.cpp)
add_component(predictor
  SOURCES learner.cpp predictor.cpp training_data.cpp)
add_component(features
  SOURCES calendar_columns.cpp feature_catalog.cpp feature_screening.cpp feature_set.cpp formula.cpp
          formula_search.cpp panel_values.cpp pivot_layout.cpp row_vectors.cpp series_detection.cpp
          series_window.cpp training_set.cpp vocabulary.cpp)
add_component(missingness
  SOURCES condition.cpp missingness_learner.cpp rule_search.cpp time_axis.cpp
  LINKS TBB::tbb)
add_component(constraints OPTIMIZE 2
  SOURCES constraint_search.cpp constraint_set.cpp domain_search.cpp feasible_range.cpp monotone.cpp
          sum_search.cpp)
add_component(sampler
  SOURCES chain.cpp distributions.cpp joint_model.cpp key_dependency.cpp latent_scale.cpp
          row_sampler.cpp structure.cpp structure_search.cpp variable.cpp
  LINKS Eigen3::Eigen)
add_component(ensemble
  SOURCES calibration.cpp candidate_ranker.cpp candidate_ranker_training.cpp choice_set.cpp
          column_ensemble.cpp column_ensemble_trainer.cpp column_settings.cpp draw_selection.cpp
          member_selection.cpp predictive_distribution.cpp prior_shift.cpp regression_blender.cpp
          regression_blender_training.cpp shift_correction.cpp stage_fitting.cpp table_model.cpp
          training_support.cpp validation_report.cpp)
add_component(imputation OPTIMIZE 2
  SOURCES batch_draws.cpp batch_imputation.cpp constraint_enforcement.cpp drift.cpp explanation.cpp
          fill_policy.cpp key_matches.cpp plain_methods.cpp prediction_cache.cpp
          reviewer_decisions.cpp tolerance.cpp value_draws.cpp)
add_component(io OPTIMIZE 2
  SOURCES conversion.cpp formats.cpp layout.cpp long_table.cpp physical_type.cpp sections.cpp
          sheet.cpp table_patch.cpp table_reader.cpp text_file.cpp)
add_component(io/csv
  SOURCES csv_dialect.cpp csv_format.cpp csv_syntax.cpp csv_writer.cpp)
add_component(io/jsonl OPTIMIZE 2
  SOURCES json_line.cpp jsonl_format.cpp jsonl_writer.cpp
  LINKS nlohmann_json::nlohmann_json PkgConfig::simdjson)
add_component(io/xlsx OPTIMIZE 2
  SOURCES blank_workbook.cpp formula.cpp note_drawing.cpp sheet_editor.cpp sheet_formulas.cpp
          sheet_notes.cpp workbook.cpp worksheet.cpp xlsx_format.cpp xlsx_values.cpp xlsx_writer.cpp
          xml_part.cpp
  LINKS PkgConfig::pugixml)
add_component(io/arrow OPTIMIZE 2
  SOURCES arrow_output.cpp arrow_table.cpp decimal.cpp stacked_batches.cpp structs.cpp values.cpp)
add_component(io/parquet OPTIMIZE 2
  SOURCES parquet.cpp parquet_format.cpp)
add_component(io/sql OPTIMIZE 2
  SOURCES catalog.cpp connection.cpp database_output.cpp database_reader.cpp table_snapshot.cpp
          table_update.cpp)
add_component(io/file_set OPTIMIZE 1
  SOURCES directory_output.cpp file_set.cpp listing.cpp parquet_parts.cpp parts.cpp text_parts.cpp)
add_component(lake
  SOURCES relation.cpp)
add_component(lake/classify OPTIMIZE 2
  SOURCES classifier.cpp table_features.cpp)
add_component(lake/extract OPTIMIZE 2
  SOURCES charset.cpp content_coding.cpp data_relations.cpp documents.cpp html_relations.cpp
          html_scan.cpp html_tables.cpp sheet_relations.cpp warc.cpp xls_ods_reader.cpp
  LINKS ICU::uc PkgConfig::gumbo PkgConfig::libbrotlidec PkgConfig::simdjson ${FREEXL})
add_component(lake/index OPTIMIZE 2
  SOURCES indexing.cpp lake.cpp lake_directory.cpp shard.cpp source_paths.cpp table_copies.cpp
  LINKS nlohmann_json::nlohmann_json)
add_component(sources/rules OPTIMIZE 2
  SOURCES arithmetic_sequence.cpp category_factor.cpp constant_column.cpp dependency_search.cpp
          fill_down.cpp formula_predictor.cpp functional_dependency.cpp indicator_list.cpp rules.cpp
          running_balance.cpp small_table_dependency.cpp small_table_line.cpp
          structural_missingness.cpp
  LINKS TBB::tbb)
add_component(sources/patterns
  SOURCES dependencies.cpp label_name_matcher.cpp ngram_label_counts.cpp patterns.cpp
          span_context_filter.cpp span_extractor.cpp span_search.cpp span_training.cpp spans.cpp
          substring_neighbor_predictor.cpp text_classifier.cpp text_regressor.cpp text_screening.cpp)
add_component(sources/models
  SOURCES cycle_predictor.cpp gaussian_regressor.cpp interpolation_predictor.cpp kernel_model.cpp
          knn_model.cpp models.cpp series_predictor.cpp series_predictor_training.cpp
          stacked_predictor.cpp stacked_predictor_training.cpp unique_key_predictor.cpp)
add_component(sources/lookup OPTIMIZE 2
  SOURCES cell_parser.cpp column_matching.cpp edition_regression.cpp hashed_lake_column.cpp
          join_selection.cpp key_search.cpp lookup.cpp lookup_index.cpp lookup_key.cpp
          lookup_predictor.cpp lookup_request.cpp matching.cpp trust.cpp typo_matching.cpp
          unit_conversion.cpp)
add_component(sources/llm OPTIMIZE 1
  SOURCES examples.cpp llm.cpp llm_predictor.cpp replies.cpp)
add_component(sources/hybrid OPTIMIZE 1
  SOURCES hybrid_predictor.cpp)
add_component(sources OPTIMIZE 1
  SOURCES source_registry.cpp)
add_component(model_file OPTIMIZE 2
  SOURCES model_file.cpp)
add_component(report OPTIMIZE 2
  SOURCES decisions_file.cpp diagnostics_page.cpp evaluation.cpp evidence_file.cpp grid.cpp
          histogram.cpp lake_text.cpp page.cpp review_cells.cpp review_page.cpp summary_builder.cpp
          summary_json.cpp text.cpp
  LINKS nlohmann_json::nlohmann_json)
add_component(config OPTIMIZE 1
  SOURCES config_entry.cpp config_loader.cpp config_template.cpp
  LINKS tomlplusplus::tomlplusplus)
add_component(api OPTIMIZE 2
  SOURCES added_column.cpp cell_note.cpp config_checks.cpp dataset.cpp draw_run.cpp evaluate.cpp
          explain.cpp file_guard.cpp fill_run.cpp filling.cpp lake.cpp lookup_options.cpp model.cpp
          pipeline.cpp plain_method_table.cpp profile.cpp run_checks.cpp summary_file.cpp undo.cpp
  LINKS TBB::tbb)
target_compile_definitions(cellfill_ml_objects PRIVATE EIGEN_DONT_PARALLELIZE)
target_compile_definitions(cellfill_internal INTERFACE CELLFILL_VERSION="${PROJECT_VERSION}")

add_library(cellfill SHARED)
target_link_libraries(cellfill PRIVATE ${components})
target_compile_features(cellfill PUBLIC cxx_std_23)
target_include_directories(cellfill PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:include>)
target_link_options(cellfill PRIVATE -Wl,-Bsymbolic-functions)
set_target_properties(cellfill PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
